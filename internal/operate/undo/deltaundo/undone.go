package deltaundo

import (
	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/provenance"
)

// UndoneBy returns the undo.List of the versions that a commit has taken back, or "" if it is no undo.
func UndoneBy(c *delta.Commit) string {
	if !isOurs(c, undoOperation) {
		return ""
	}
	return provenance.Of(c.Info).Parameter(undoneParameter)
}
