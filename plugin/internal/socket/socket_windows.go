package socket

// Every binary needs this package, so this is what a build for Windows says.
const _ = "tierhost runs on Linux and macOS. On Windows, use WSL 2." + 1
