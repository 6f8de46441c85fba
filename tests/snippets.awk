# Gathers the ```cpp blocks of Markdown pages, and whole .cpp files, into the file `out`: all includes first, and then
# each piece in a namespace of its own. One file compiles far sooner than twenty, and as nothing outside can call
# it, no code is made.

function open_piece() { body = body "namespace piece" ++pieces " {\n#line " FNR + 1 " \"" FILENAME "\"\n"; inside = 1 }
function close_piece() { if (inside) body = body "}\n"; inside = 0 }

FNR == 1 { close_piece() }
FNR == 1 && FILENAME ~ /\.cpp$/ { open_piece(); sub(/#line 2 [^\n]*\n$/, "#line 1 \"" FILENAME "\"\n", body) }
/^```cpp/ { open_piece(); next }
/^```/ { close_piece() }
inside && /^#include/ { if (!seen[$2]++) includes = includes $1 " " $2 "\n"; body = body "\n"; next }
inside { sub(/^int main\(/, "int program("); body = body $0 "\n" }
END { close_piece(); printf "%snamespace {\n%s}\n", includes, body > out }
