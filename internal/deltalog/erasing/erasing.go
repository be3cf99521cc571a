// Package erasing tells vacuum, checkpoints and log clean-up that they are steps of an erasure.
//
// An erasure begins with a commit that changes nothing. All that was removed before that
// version is deleted, whatever its age, and the log then starts there. The version travels
// in the context because the options of those packages are promised for good.
package erasing

import (
	"context"

	"github.com/maintainer/maintainer/delta"
)

// Operation is that of the commit with which an erasure begins.
const Operation = "ERASE"

// IsMarker reports whether a commit begins an erasure. No file that was removed before it may come back.
func IsMarker(c *delta.Commit) bool { return c.Info.Operation == Operation }

type versionKey struct{}

// Before returns the context for the steps of the erasure that began with a version.
func Before(ctx context.Context, version int64) context.Context {
	return context.WithValue(ctx, versionKey{}, version)
}

// Version returns that of Before, or false where no erasure is under way.
func Version(ctx context.Context) (version int64, isErasing bool) {
	version, isErasing = ctx.Value(versionKey{}).(int64)
	return version, isErasing
}

// IsOn reports whether an erasure is under way.
func IsOn(ctx context.Context) bool {
	_, isErasing := Version(ctx)
	return isErasing
}
