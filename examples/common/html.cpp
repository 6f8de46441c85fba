#include "html.hpp"

#define STB_IMAGE_WRITE_STATIC
#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>
#undef STB_IMAGE_WRITE_IMPLEMENTATION

#include "agd/io/image.hpp"

namespace app::html {
namespace {

using namespace agd;

constexpr const char* style = R"(
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { max-width: 1500px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.5em } h2 { font-size: 1.2em; margin-top: 1.8em } h3 { font-size: 1em; margin: 1.4em 0 .3em }
h3 small { font-weight: normal; margin-left: 1em }
.table { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #8884 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
.pictures { display: grid; grid-template-columns: repeat(auto-fit, minmax(260px, 1fr)); gap: 6px }
.wide { grid-template-columns: repeat(auto-fit, minmax(min(100%, 480px), 1fr)) }
.pictures img { width: 100% }
.key span { display: inline-block; padding: .1em .7em }
)";

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    unsigned bits = 0;
    for (std::size_t i = 0; i < 3; ++i)
      bits = bits << 8 | (i < group.size() ? static_cast<unsigned char>(group[i]) : 0);
    for (std::size_t i = 0; i < 4; ++i) text += i <= group.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

std::string encode_jpeg(const io::Raster& raster) {
  const std::vector<std::uint8_t> samples(raster.samples.begin(), raster.samples.end());
  std::string bytes;
  const auto append = [](void* to, void* from, int count) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(from), count);
  };
  stbi_write_jpg_to_func(append, &bytes, static_cast<int>(raster.width), static_cast<int>(raster.height),
                         static_cast<int>(raster.channels), samples.data(), 85);
  return bytes;
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    safe += std::string_view("&<>\"'").find(c) == std::string_view::npos ? std::string(1, c) : join("&#", int{c}, ';');
  }
  return safe;
}

std::string table(const Grid& grid) {
  std::string markup = "<div class=table><table>\n";
  for (const auto& row : grid) {
    markup += "<tr>";
    for (const std::string& cell : row) markup += (&row == grid.data() ? "<th>" : "<td>") + escaped(cell);
    markup += '\n';
  }
  return markup + "</table></div>\n";
}

std::string image(const Tensor<float>& picture, Encoding encoding, const std::string& description) {
  const Index height = picture.size(0), width = picture.size(1), step = divide_up(std::max(height, width), 700);
  const io::Raster small =
      io::to_raster(picture.viewed(picture.view().slice(0, 0, height, step).slice(1, 0, width, step)));
  const bool jpeg = encoding == Encoding::jpeg;
  return join("<img alt=\"", escaped(description), "\" src=\"data:image/", jpeg ? "jpeg" : "png", ";base64,",
              base64(jpeg ? encode_jpeg(small) : io::encode_png(small)), "\">");
}

std::string page(const std::string& title, const std::string& body) {
  return join("<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n",
              "<meta name=viewport content=\"width=device-width\">\n<title>", escaped(title), "</title>\n<style>",
              style, "</style>\n<h1>", escaped(title), "</h1>\n", body, "</html>\n");
}

}  // namespace app::html
