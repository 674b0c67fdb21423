// The weighted sums of some lines over each level of each effect, into the zeros of parts[chunk][level][column].
// The last `paired` of `others` are effects too, with a column for each level. A thread takes one effect and one
// of the others on a chunk of rows, so no two add to the same cell.
#include "lines.cuh"

ARRAY_KERNEL level_sums(const Line* effects, int effect_count, int first_level, int levels, const Line* others,
                        int other_count, int paired, int width, const Line* weights, int rows, int chunk_rows,
                        double* parts) {
  const long long thread = element(), chunk = thread / (effect_count * other_count);
  if (chunk * chunk_rows >= rows) return;
  const int which = int(thread % other_count);
  const Line effect = effects[thread / other_count % effect_count], other = others[which], weight = *weights;
  const bool is_effect = which >= other_count - paired;
  double* sums = parts + chunk * levels * width;
  for (int row = int(chunk) * chunk_rows; row < min(rows, int(chunk + 1) * chunk_rows); row++) {
    const int level = effect.place(row), column = is_effect ? other.place(row) : which;
    if (level >= 0 && column >= 0)
      sums[(long long)(level - first_level) * width + column] += weight[row] * (is_effect ? 1 : other[row]);
  }
}
