package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// release is set by the linker in archives and images.
var release string

// version falls back on what the go command recorded of the checkout.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && release == "" {
		return info.Main.Version
	}
	return release
}

type versionCmd struct{}

func (versionCmd) Run() error {
	_, err := fmt.Printf("pleat %s %s %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
