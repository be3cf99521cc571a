package restore

import (
	"slices"

	"github.com/maintainer/maintainer/delta"
)

// The versions from which a protocol lists its features by name.
const (
	readerVersionWithFeatures = 3
	writerVersionWithFeatures = 7
)

// impliedFeatures are what each older writer version adds to the one before.
var impliedFeatures = [writerVersionWithFeatures][]string{
	2: {"appendOnly", "invariants"},
	3: {"checkConstraints"},
	4: {"changeDataFeed", "generatedColumns"},
	5: {"columnMapping"},
	6: {"identityColumns"},
}

func writerFeatures(p delta.Protocol) []string {
	if p.MinWriterVersion == writerVersionWithFeatures {
		return p.WriterFeatures
	}
	features := slices.Concat(impliedFeatures[:p.MinWriterVersion+1]...)
	return slices.DeleteFunc(features, func(name string) bool { return name == "columnMapping" && p.MinReaderVersion < 2 })
}

func union(first, second []string) []string {
	all := append([]string{}, first...)
	for _, name := range second {
		if !slices.Contains(all, name) {
			all = append(all, name)
		}
	}
	return all
}

// mergeProtocols returns the current protocol, raised by whatever was dropped since the target.
func mergeProtocols(current, target delta.Protocol) delta.Protocol {
	features := union(writerFeatures(current), writerFeatures(target))
	if len(features) == len(writerFeatures(current)) {
		return current
	}
	merged := delta.Protocol{
		MinReaderVersion: max(current.MinReaderVersion, target.MinReaderVersion),
		MinWriterVersion: max(current.MinWriterVersion, target.MinWriterVersion),
	}
	if merged.MinWriterVersion == writerVersionWithFeatures {
		merged.WriterFeatures = features
	}
	if merged.MinReaderVersion == readerVersionWithFeatures {
		if merged.ReaderFeatures = union(current.ReaderFeatures, target.ReaderFeatures); slices.Contains(features, "columnMapping") {
			merged.ReaderFeatures = union(merged.ReaderFeatures, []string{"columnMapping"})
		}
	}
	return merged
}
