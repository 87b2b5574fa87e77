#!/bin/sh
# Builds the libraries from their source, with Zig 0.15.2 as the C compiler: build.sh [ZIG].
set -eu
zig=${1:-zig}
objects=$(mktemp -d)
trap 'rm -r "$objects"' EXIT
cd "$(dirname "$0")"
# This section names the build of the compiler, which would make the bytes differ.
echo 'SECTIONS { /DISCARD/ : { *(.comment) } } INSERT AFTER .text;' >"$objects/discard.ld"
for pair in amd64:x86_64 arm64:aarch64; do
  library=linux-${pair%:*}.so target=${pair#*:}-linux-musl
  # Compiling needs the C library's headers, and linking must leave the library out.
  for name in server rewind node; do
    "$zig" cc -target "$target" -std=c11 -Os -g0 -Wall -Wextra -Werror -fPIC -fvisibility=hidden -fno-stack-protector \
      -c -o "$objects/$name.o" "c/$name.c"
  done
  "$zig" ld.lld -shared -s -z now -o "$library" "$objects/discard.ld" "$objects/server.o" "$objects/rewind.o" "$objects/node.o"
  chmod 644 "$library"
done
