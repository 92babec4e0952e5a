// The layouts and paddings of images.
#pragma once

#include "oprack/tf/tensor.h"

namespace tensorflow {

enum TensorFormat { FORMAT_NHWC = 0, FORMAT_NCHW = 1 };
enum Padding { VALID = 1, SAME = 2, EXPLICIT = 3 };

inline bool FormatFromString(StringPiece text, TensorFormat* format) {
  *format = text == "NCHW" || text == "NCDHW" ? FORMAT_NCHW : FORMAT_NHWC;
  return *format == FORMAT_NCHW || text == "NHWC" || text == "NDHWC";
}
inline string ToString(TensorFormat format) { return format == FORMAT_NCHW ? "NCHW" : "NHWC"; }

// Lets `GetAttr` read a padding.
inline bool ParseAttr(StringPiece text, Padding* padding) {
  *padding = text == "SAME" ? SAME : text == "EXPLICIT" ? EXPLICIT : VALID;
  return *padding != VALID || text == "VALID";
}

inline string GetPaddingAttrString() { return "padding: {'SAME', 'VALID'}"; }
inline string GetConvnetDataFormatAttrString() { return "data_format: {'NHWC', 'NCHW'} = 'NHWC'"; }
inline string GetConvnet3dDataFormatAttrString() { return "data_format: {'NDHWC', 'NCDHW'} = 'NDHWC'"; }

inline int GetTensorBatchDimIndex(int, TensorFormat) { return 0; }
inline int GetTensorFeatureDimIndex(int rank, TensorFormat format) { return format == FORMAT_NCHW ? 1 : rank - 1; }
inline int GetTensorSpatialDimIndex(int, TensorFormat format, int index) {
  return (format == FORMAT_NCHW ? 2 : 1) + index;
}

// `dimension` is 'N', 'C', 'H', 'W', or the digit of a spatial dimension.
template <int SpatialRank = 2>
int GetTensorDimIndex(TensorFormat format, char dimension, int rank = SpatialRank + 2) {
  if (dimension == 'N' || dimension == 'C') return dimension == 'N' ? 0 : GetTensorFeatureDimIndex(rank, format);
  int spatial = dimension == 'H' ? rank - 4 : dimension == 'W' ? rank - 3 : dimension - '0';
  if (!FastBoundsCheck(spatial, std::max(rank - 2, 0))) {
    oprack::tf::must(errors::InvalidArgument("a tensor of rank ", rank, " has no dimension ", dimension));
  }
  return GetTensorSpatialDimIndex(rank, format, spatial);
}

inline int64 GetTensorDim(const TensorShape& shape, TensorFormat format, char dimension) {
  return shape.dim_size(GetTensorDimIndex(format, dimension, shape.dims()));
}
inline int64 GetTensorDim(const Tensor& tensor, TensorFormat format, char dimension) {
  return GetTensorDim(tensor.shape(), format, dimension);
}
template <typename T>
T GetTensorDim(const std::vector<T>& values, TensorFormat format, char dimension) {
  return values.at(GetTensorDimIndex(format, dimension, static_cast<int>(values.size())));
}

inline TensorShape ShapeFromFormat(TensorFormat format, int64 batch, int64 height, int64 width, int64 channels) {
  return format == FORMAT_NCHW ? TensorShape{batch, channels, height, width}
                               : TensorShape{batch, height, width, channels};
}

}  // namespace tensorflow
