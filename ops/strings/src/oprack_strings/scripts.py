"""The op that names the script of each code point. RE2 knows which characters a script has."""

from functools import cache
from typing import Any

import numpy as np
import re2

from oprack.pack import Array, define

# Unicode's name for each script, and its number in ICU.
_SCRIPTS = """
Common=0 Inherited=1 Arabic=2 Armenian=3 Bengali=4 Bopomofo=5 Cherokee=6 Coptic=7 Cyrillic=8 Deseret=9 Devanagari=10
Ethiopic=11 Georgian=12 Gothic=13 Greek=14 Gujarati=15 Gurmukhi=16 Han=17 Hangul=18 Hebrew=19 Hiragana=20 Kannada=21
Katakana=22 Khmer=23 Lao=24 Latin=25 Malayalam=26 Mongolian=27 Myanmar=28 Ogham=29 Old_Italic=30 Oriya=31 Runic=32
Sinhala=33 Syriac=34 Tamil=35 Telugu=36 Thaana=37 Thai=38 Tibetan=39 Canadian_Aboriginal=40 Yi=41 Tagalog=42
Hanunoo=43 Buhid=44 Tagbanwa=45 Braille=46 Cypriot=47 Limbu=48 Linear_B=49 Osmanya=50 Shavian=51 Tai_Le=52
Ugaritic=53 Buginese=55 Glagolitic=56 Kharoshthi=57 Syloti_Nagri=58 New_Tai_Lue=59 Tifinagh=60 Old_Persian=61
Balinese=62 Batak=63 Brahmi=65 Cham=66 Egyptian_Hieroglyphs=71 Pahawh_Hmong=75 Old_Hungarian=76 Javanese=78
Kayah_Li=79 Lepcha=82 Linear_A=83 Mandaic=84 Meroitic_Hieroglyphs=86 Nko=87 Old_Turkic=88 Old_Permic=89 Phags_Pa=90
Phoenician=91 Miao=92 Vai=99 Cuneiform=101 Carian=104 Tai_Tham=106 Lycian=107 Lydian=108 Ol_Chiki=109 Rejang=110
Saurashtra=111 SignWriting=112 Sundanese=113 Meetei_Mayek=115 Imperial_Aramaic=116 Avestan=117 Chakma=118 Kaithi=120
Manichaean=121 Inscriptional_Pahlavi=122 Psalter_Pahlavi=123 Inscriptional_Parthian=125 Samaritan=126 Tai_Viet=127
Bamum=130 Lisu=131 Old_South_Arabian=133 Bassa_Vah=134 Duployan=135 Elbasan=136 Grantha=137 Mende_Kikakui=140
Meroitic_Cursive=141 Old_North_Arabian=142 Nabataean=143 Palmyrene=144 Khudawadi=145 Warang_Citi=146 Mro=149
Nushu=150 Sharada=151 Sora_Sompeng=152 Takri=153 Tangut=154 Anatolian_Hieroglyphs=156 Khojki=157 Tirhuta=158
Caucasian_Albanian=159 Mahajani=160 Ahom=161 Hatran=162 Modi=163 Multani=164 Pau_Cin_Hau=165 Siddham=166 Adlam=167
Bhaiksuki=168 Marchen=169 Newa=170 Osage=171 Masaram_Gondi=175 Soyombo=176 Zanabazar_Square=177 Dogra=178
Gunjala_Gondi=179 Makasar=180 Medefaidrin=181 Hanifi_Rohingya=182 Sogdian=183 Old_Sogdian=184 Elymaic=185
Nyiakeng_Puachue_Hmong=186 Nandinagari=187 Wancho=188 Chorasmian=189 Dives_Akuru=190 Khitan_Small_Script=191
Yezidi=192 Cypro_Minoan=193 Old_Uyghur=194 Tangsa=195 Toto=196 Vithkuqi=197 Kawi=198 Nag_Mundari=199
"""
_NUMBERS = {name: int(number) for name, _, number in (pair.partition("=") for pair in _SCRIPTS.split())}
_INVALID, _UNKNOWN = -1, 103
_PAST_THE_LAST = 0x110000

# Each code point's script plus 2, once it has been seen. Untouched pages take no memory.
_known = np.zeros(_PAST_THE_LAST + 1, np.uint8)

script = define(
    "UnicodeScript(input: int32) -> output: int32",
    "Gives ICU's number for the script of each code point: 103 if it has none, and -1 if it is not a code point.",
)
script.check(lambda input: input.shape)


@cache
def _pattern(name: str) -> Any:
    """Return None for a script that is newer than the installed RE2."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(rf"\p{{{name}}}", options)
    except re2.error:
        return None


def _script_of(point: int) -> int:
    if point == _PAST_THE_LAST:
        return _INVALID
    if 0xD800 <= point < 0xE000:
        return _UNKNOWN
    text = chr(point).encode()
    return next((n for name, n in _NUMBERS.items() if (pattern := _pattern(name)) and pattern.match(text)), _UNKNOWN)


@script.kernel
def script_kernel(input: Array) -> Array:
    points = np.minimum(input.ravel().view(np.uint32), _PAST_THE_LAST)
    found = _known.take(points, mode="clip")
    if not found.all():
        new = np.unique(points[found == 0])
        _known[new] = [_script_of(point) + 2 for point in new.tolist()]
        found = _known.take(points)
    scripts: Array = np.subtract(found, 2, dtype=np.int32)
    return scripts.reshape(input.shape)
