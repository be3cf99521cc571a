package iceundo

import "github.com/maintainer/maintainer/internal/iceberg/metadata"

// UndoneBy returns the undo.List of the snapshots that one has taken back, or "" if it is no undo.
func UndoneBy(snapshot *metadata.Snapshot) string { return snapshot.Summary[undoneKey] }
