#pragma once

// A second copy of stb in the same program, as a user may have. It makes test files and is an oracle for PNG.

#include <cstdint>
#include <string>
#include <vector>

namespace test {

std::string stb_encode(const std::string& format, int height, int width, int channels,
                       const std::vector<std::uint8_t>& samples);
std::vector<std::uint16_t> stb_decode_rgb16(const std::string& bytes);

}  // namespace test
