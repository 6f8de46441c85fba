#include "stereo/other_stb.hpp"

#include "agd/io/stb.hpp"  // Ours comes first here, and must leave the user's whole.

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STBI_ONLY_PNG
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

namespace test {

std::string stb_encode(const std::string& format, int height, int width, int channels,
                       const std::vector<std::uint8_t>& samples) {
  std::string bytes;
  const auto append = [](void* to, void* from, int count) {
    static_cast<std::string*>(to)->append(static_cast<char*>(from), count);
  };
  if (format == "png") stbi_write_png_to_func(append, &bytes, width, height, channels, samples.data(), 0);
  if (format == "bmp") stbi_write_bmp_to_func(append, &bytes, width, height, channels, samples.data());
  if (format == "jpg") stbi_write_jpg_to_func(append, &bytes, width, height, channels, samples.data(), 100);
  return bytes;
}

std::vector<std::uint16_t> stb_decode_rgb16(const std::string& bytes) {
  int width = 0, height = 0, channels = 0;
  stbi_us* pixels = stbi_load_16_from_memory(reinterpret_cast<const stbi_uc*>(bytes.data()),
                                             static_cast<int>(bytes.size()), &width, &height, &channels, 3);
  std::vector<std::uint16_t> samples(pixels, pixels + std::size_t{3} * width * height);
  stbi_image_free(pixels);
  return samples;
}

}  // namespace test
