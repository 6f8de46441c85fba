#pragma once

#include <initializer_list>
#include <sstream>
#include <stdexcept>
#include <string>

namespace agd {

/// What the library throws. The message is one line that names the op and the shapes, or the file.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The parts, streamed one after another.
template <class... Parts>
std::string join(const Parts&... parts) {
  std::ostringstream text;
  text.imbue(std::locale::classic());  // The program's own might group digits, which would damage files.
  (text << ... << parts);
  return text.str();
}

/// One part of a message with its type erased, so that all checks share the code that builds messages.
struct MessagePart {
  const void* value;
  void (*print)(std::ostream&, const void*);

  template <class T>
  MessagePart(const T& part)
      : value(&part), print([](std::ostream& out, const void* p) { out << *static_cast<const T*>(p); }) {}
  MessagePart(const char* text)
      : value(text), print([](std::ostream& out, const void* p) { out << static_cast<const char*>(p); }) {}
};

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_error(std::initializer_list<MessagePart> message) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  for (const MessagePart& part : message) part.print(text, part.value);
  throw Error(text.str());
}

template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(const Parts&... message) {
  throw_error({message...});
}

template <class... Parts>
[[gnu::always_inline]] inline void require(bool condition, const Parts&... message) {
  if (!condition) throw_error({message...});
}

}  // namespace agd
