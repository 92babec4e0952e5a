/* Bilinear interpolation as a weighted sum. */
#pragma once

#include "../common.h"

/* For corners that are not all finite, or whose differences are not: a weight of 0 masks even a NaN. */
OUTLINE float blend_carefully(const float corners[4], double down, double across) {
  double total = 0;
  for (int i = 0; i < 4; i++) {
    double weight = (i / 2 ? down : 1 - down) * (i % 2 ? across : 1 - across);
    if (weight != 0) total += weight * corners[i];
  }
  return (float)total;
}
