"""TensorFlow's private and experimental names that Keras and other packages use. Only the stand-in has them."""
