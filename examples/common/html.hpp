#pragma once

// Parts of HTML pages that need no other file.

#include <string>
#include <string_view>
#include <vector>

#include "program.hpp"

namespace app {

namespace html {

/// Text that stays text, in an element or in a quoted attribute.
std::string escaped(std::string_view text);

std::string table(const Grid& grid);

enum class Encoding { jpeg, png };

/// An `img` element that holds an [H, W, 3] picture, reduced to at most 700 pixels a side.
std::string image(const agd::Tensor<float>& picture, Encoding encoding, const std::string& description);

/// `title` is text and `body` is markup.
std::string page(const std::string& title, const std::string& body);

}  // namespace html
}  // namespace app
