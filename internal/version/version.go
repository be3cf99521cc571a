// Package version says which build this is.
package version

import "runtime/debug"

// number is set by the linker in a release build.
var number string

// Number is the release, or else what the Go tool recorded.
func Number() string {
	if info, ok := debug.ReadBuildInfo(); ok && number == "" && len(info.Main.Version) > 1 && info.Main.Version[0] == 'v' {
		return info.Main.Version[1:]
	}
	if number == "" {
		return "0.0.0-dev"
	}
	return number
}

// EngineInfo names us in commits.
func EngineInfo() string { return "maintainer/" + Number() }

// CreatedBy names us in Parquet footers. parquet-java distrusts the string
// statistics of a writer whose name it cannot parse in this form.
func CreatedBy() string { return "maintainer version " + Number() + " (build go)" }
