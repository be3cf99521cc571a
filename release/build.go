package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const versionVariable = "github.com/maintainer/maintainer/internal/version.number"

type platform struct{ os, arch string }

type binary struct {
	platform
	data []byte
}

func parsePlatforms(list string) ([]platform, error) {
	var platforms []platform
	for name := range strings.SplitSeq(list, ",") {
		system, arch, _ := strings.Cut(strings.TrimSpace(name), "/")
		if system == "" || arch == "" {
			return nil, fmt.Errorf("-platforms: %q is not like linux/amd64", name)
		}
		if p := (platform{system, arch}); !slices.Contains(platforms, p) {
			platforms = append(platforms, p)
		}
	}
	return platforms, nil
}

func build(p platform, o options) (binary, error) {
	scratch, err := os.MkdirTemp("", "maintainer-release-")
	if err != nil {
		return binary{}, err
	}
	defer os.RemoveAll(scratch)

	path := filepath.Join(scratch, "maintainer")
	command := exec.Command("go", "build", "-o", path, "-buildvcs=false", fmt.Sprintf("-trimpath=%t", o.trimpath),
		fmt.Sprintf("-ldflags=-s -w -X %s=%s", versionVariable, o.version), "./cmd/maintainer")
	command.Dir, command.Stderr = root, os.Stderr
	command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	if err := command.Run(); err != nil {
		return binary{}, fmt.Errorf("build for %s/%s: %w", p.os, p.arch, err)
	}
	data, err := os.ReadFile(path)
	return binary{p, data}, err
}
