// Cutting images into tiles, and moving a tile between its image and its transformed form.

/// How an output is cut into tiles. A filter with dilation d is d interleaved plain ones, each with its own tiles.
struct Tiling {
  const AxisScheme &depth, &plane;
  ConvAxes axes;
  bool transposed;
  Shape counts;  ///< Tiles along N, D, H and W.

  Tiling(const AxisScheme& along_depth, const AxisScheme& in_plane, const ConvAxes& conv_axes, bool is_transposed,
         const Shape& out)
      : depth(along_depth), plane(in_plane), axes(conv_axes), transposed(is_transposed), counts(out.axes(0, 4)) {
    for (int axis = 0; axis < 3; ++axis) {
      counts[axis + 1] = divide_up(out[axis + 1], outputs(axis) * axes[axis].dilation) * axes[axis].dilation;
    }
  }

  Index outputs(int axis) const { return (axis == 0 ? depth : plane).result.outputs; }
  Index points() const { return depth.points() * plane.points() * plane.points(); }
  Index weights() const { return depth.weights() * plane.weights() * plane.weights(); }
  bool is_outweighed_by(const Shape& filter) const { return counts.count() < filter[4]; }

  std::vector<Index> weight_of_each_point() const {
    std::vector<Index> result;
    for (const auto [z, y, x] : indices<3>({depth.points(), plane.points(), plane.points()})) {
      result.push_back((depth.weight_of(z) * plane.weights() + plane.weight_of(y)) * plane.weights() +
                       plane.weight_of(x));
    }
    return result;
  }

  Box box(Transform AxisScheme::*which, Index pitch, Index width) const {
    return {depth.*which, plane.*which, pitch, width};
  }

  /// The first row of a tile's outputs.
  Run output_corner(Index tile) const {
    const Run index = run_at(counts, tile, tile + 1);
    return {index.n,   first_output(0, index.z), first_output(1, index.y), first_output(2, index.x), axes[2].dilation,
            outputs(2)};
  }

  /// The first row of the inputs that a tile reads.
  Run input_corner(Index tile) const {
    const Run out = output_corner(tile);
    return {out.n, first_input(0, out.z), first_input(1, out.y), first_input(2, out.x), out.step, plane.image.inputs};
  }

  /// How far apart the inputs of neighbouring tiles start.
  Index input_advance() const { return transposed ? outputs(2) / axes[2].stride : outputs(2) * axes[2].stride; }

  Run row(Run corner, Index z, Index y) const {
    corner.z += z * axes[0].dilation;
    corner.y += y * axes[1].dilation;
    return corner;
  }

 private:
  Index first_output(int axis, Index tile) const {
    const Index dilation = axes[axis].dilation;
    return tile / dilation * dilation * outputs(axis) + tile % dilation;
  }
  Index first_input(int axis, Index output) const {
    return transposed ? output / axes[axis].stride : axes[axis].source(output, 0);
  }
};

template <class T>
void load_tile(const View<const T>& image, const Tiling& tiling, const Run& corner, const Box& box, float* tile) {
  const Run last = tiling.row(corner, 0, box.plane.inputs - 1);
  const bool interior = box.width == image.shape[4] && corner.x >= 0 && corner.y >= 0 && last.y < image.shape[2] &&
                        last.x + (last.count - 1) * last.step < image.shape[3];
  const Index step = corner.step * image.strides[3], row_step = tiling.axes[1].dilation * image.strides[2];
  for (Index z = 0; z < box.depth.inputs; ++z) {
    if (const Run top = tiling.row(corner, z, 0); interior && top.z >= 0 && top.z < image.shape[1]) {
      box.read_plane({image.data + top.offset(image.strides), step, row_step}, tile, z);
      continue;
    }
    for (Index y = 0; y < box.plane.inputs; ++y) {
      gather(image, tiling.row(corner, z, y), tile + box.offset(z, y), box.pitch, box.width);
    }
    box.transform_plane(tile, z);
  }
  box.transform_depth(tile);
}

template <class T>
void store_tile(float* tile, const Box& box, const Tiling& tiling, const Run& corner, const Convolution<T>& conv) {
  box.transform_depth(tile);
  for (Index z = 0; z < box.depth.outputs; ++z) {
    box.transform_plane(tile, z);
    for (Index y = 0; y < box.plane.outputs; ++y) {
      scatter(tile + box.offset(z, y), box.pitch, tiling.row(corner, z, y), conv);
    }
  }
}

/// Has the inputs of the tiles from `first` to `last` fetched, or else their outputs.
template <class T>
void prefetch_tiles(const View<const T>& image, const Tiling& tiling, bool inputs, Index first, Index last,
                    Prefetcher& prefetcher) {
  const Index planes = inputs ? tiling.depth.image.inputs : tiling.outputs(0), dilation = tiling.axes[2].dilation;
  for (Index count = 0; first < last; first += count) {
    count = run_at(tiling.counts, first, last).count;
    Run corner = inputs ? tiling.input_corner(first) : tiling.output_corner(first);
    const Index rows = corner.count;
    corner.count += (count - 1) / dilation * (inputs ? tiling.input_advance() : rows);
    for (Index z = 0; z < planes; ++z) {
      for (Index y = 0; y < rows; ++y) prefetcher.add(image, tiling.row(corner, z, y));
    }
  }
}
