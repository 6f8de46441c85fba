// c[i] = a[i] · b[i] for strided matrices. A task owns one block of one result, and packs b piece by piece.

inline void matmul_kernel(Isa, const View<const float>& a, const View<const float>& b, const View<float>& c) {
  const Index rows = c.shape[1], columns = c.shape[2], depth = a.shape[2];
  const Index height = 192, width = std::min<Index>(128, round_up(columns, panel)), piece = 256;
  const Index down = divide_up(rows, height), across = divide_up(columns, width);
  parallel_for(c.shape[0] * down * across, [&](Index task) {
    const Index n = task / (down * across), top = task / across % down * height, left = task % across * width;
    const Index block_rows = std::min(height, rows - top), block_columns = std::min(width, columns - left);
    const Scratch packed(piece * width), sums(block_rows * width);
    for (Index first = 0; first < depth; first += piece) {
      const Index count = std::min(piece, depth - first);
      for (Index column = 0; column < block_columns; column += panel) {
        pack(&b(n, first, left + column), count, b.strides[1], std::min(panel, block_columns - column), b.strides[2],
             packed + column * count, panel);
      }
      multiply({.rows = block_rows,
                .columns = block_columns,
                .depth = count,
                .a = &a(n, top, first),
                .a_row_step = a.strides[1],
                .a_depth_step = a.strides[2],
                .b = packed,
                .b_panel_step = count * panel,
                .c = sums,
                .c_row_step = width,
                .accumulate = first > 0});
    }
    for (Index row = 0; row < block_rows; ++row)
      copy_elements(sums + row * width, block_columns, &c(n, top + row, left));
  });
}
