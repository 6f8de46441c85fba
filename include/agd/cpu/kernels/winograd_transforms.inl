// Applying the matrices of winograd_schemes.hpp, in place, to the axes of a small box of pixels.

/// Sets of operands: those of a set lie `step` elements apart, and the sets `line_step`.
template <class T>
struct Lines {
  T* data;
  Index step, line_step;
};

/// Multiplies `lines` sets of operands, each `width` elements wide, by one constant matrix.
struct Transform {
  Index inputs, outputs;
  using Apply = void (*)(const Lines<const void>& from, const Lines<float>& to, Index width, Index lines);
  Apply from_floats;
  Apply from_image;  ///< Reads the element type of the convolution's images.

  void apply(float* data, Index step, Index width, Index lines, Index line_step) const {
    from_floats({data, step, line_step}, {data, step, line_step}, width, lines);
  }
};

template <auto Matrix, class T>
void apply_matrix(const Lines<const void>& source, const Lines<float>& target, Index width, Index lines) {
  constexpr int rows = Matrix.rows, columns = Matrix.columns;
  const Index from_step = source.step, step = target.step;
  for (Index line = 0; line < lines; ++line) {
    const T* from = static_cast<const T*>(source.data) + line * source.line_step;
    for (float *at = target.data + line * target.line_step, *end = at + width; at < end; at += lanes, from += lanes) {
      Vec in[columns];
      AGD_UNROLLED(j, columns) in[j] = load(from + j * from_step);
      AGD_UNROLLED(i, rows) {
        Vec sum{};
        bool started = false;
#pragma GCC unroll 16
        for (int j = columns - 1; j >= 0; --j) {  // Unrolled, every test here is decided at compile time.
          const auto factor = static_cast<float>(Matrix.at[i][j]);
          if (factor == 0) continue;
          if (!started) {
            sum = in[j] * factor;
          } else if (factor == 1 || factor == -1) {
            sum += in[j] * factor;
          } else {
            sum = multiply_add(splat(factor), in[j], sum);
          }
          started = true;
        }
        store(at + i * step, sum);
      }
    }
  }
}

template <auto Matrix, class T = float>
inline constexpr Transform transform_by{Matrix.columns, Matrix.rows, apply_matrix<Matrix, float>,
                                        apply_matrix<Matrix, T>};

/// One scheme's matrices. The weight gradient runs the `result` and `filter` transforms backwards.
struct AxisScheme {
  Transform image, filter, result, result_transposed, filter_transposed;

  Index points() const { return image.outputs; }
  Index weights() const { return filter.outputs; }
  Index weight_of(Index point) const { return std::min(point, weights() - 1); }
};

template <const auto& S, class T>
inline constexpr AxisScheme axis_scheme{transform_by<S.image, T>, transform_by<S.filter>, transform_by<S.result>,
                                        transform_by<S.result.transposed(), T>, transform_by<S.filter.transposed()>};

/// A box of `side` × `side` cells in each plane, transformed by `depth` across the planes and by `plane` within them.
/// The cells lie `pitch` floats apart, and the first `width` floats of each take part.
struct Box {
  Transform depth, plane;
  Index pitch, width;

  Index side() const { return std::max(plane.inputs, plane.outputs); }
  Index offset(Index z, Index y, Index x = 0) const { return ((z * side() + y) * side() + x) * pitch; }

  /// Transforms plane `z` along both of its axes, in the order that touches fewer cells by short steps.
  void transform_plane(float* box, Index z) const {
    const bool shrinks = plane.outputs < plane.inputs;
    if (shrinks) along_cells(plane, box + offset(z, 0), offset(0, 1), side());
    plane.apply(box + offset(z, 0), pitch, width, std::min(plane.inputs, plane.outputs), offset(0, 1));
    if (!shrinks) along_cells(plane, box + offset(z, 0), offset(0, 1), side());
  }

  /// The same for a plane that is read straight from an image. The transform must not shrink it.
  void read_plane(const Lines<const void>& rows, float* box, Index z) const {
    plane.from_image(rows, {box + offset(z, 0), pitch, offset(0, 1)}, width, plane.inputs);
    along_cells(plane, box + offset(z, 0), offset(0, 1), side());
  }

  void transform_depth(float* box) const {
    if (depth.inputs > 1) along_cells(depth, box, offset(1, 0), side() * side());
  }

 private:
  void along_cells(const Transform& transform, float* first, Index step, Index cells) const {
    if (pitch == width) return transform.apply(first, step, cells * width, 1, 0);
    transform.apply(first, step, width, cells, pitch);
  }
};
