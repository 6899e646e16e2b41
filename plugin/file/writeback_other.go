//go:build !linux || !(amd64 || arm64)

package file

import "os"

func startWriteback(*os.File) {}
