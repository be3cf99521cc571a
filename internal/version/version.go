// Package version says which build this is.
package version

import (
	"runtime/debug"
	"strings"
)

// number is set by the linker in a release build.
var number string

// Number is the release, or else what the Go tool recorded.
func Number() string {
	if number != "" {
		return number
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		if recorded, isVersion := strings.CutPrefix(info.Main.Version, "v"); isVersion {
			return recorded
		}
	}
	return "0.0.0-dev"
}

const enginePrefix = "maintainer/"

// EngineInfo names us in commits.
func EngineInfo() string { return enginePrefix + Number() }

// IsOurEngineInfo reports whether any release of ours has that EngineInfo.
func IsOurEngineInfo(engineInfo string) bool { return strings.HasPrefix(engineInfo, enginePrefix) }

// CreatedBy names us in Parquet footers. parquet-java distrusts the string
// statistics of a writer whose name it cannot parse in this form.
func CreatedBy() string { return "maintainer version " + Number() + " (build go)" }
