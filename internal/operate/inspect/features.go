package inspect

import (
	"slices"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/protocols"
	"github.com/maintainer/maintainer/internal/jobs"
)

var kindOfJob = map[jobs.Name]delta.Job{
	jobs.Purge:      delta.Rewrite,
	jobs.ZOrder:     delta.Rewrite,
	jobs.Compact:    delta.Rewrite,
	jobs.Vacuum:     delta.Vacuum,
	jobs.Checkpoint: delta.Checkpoint,
	jobs.CleanLog:   delta.CleanLog,
}

func (i *deltaInspection) describeFeatures() {
	protocol := i.snapshot.Protocol
	features := append([]string{}, protocol.ReaderFeatures...)
	features = append(features, protocols.Features(protocol)...)
	slices.Sort(features)
	features = slices.Compact(features)
	i.Protocol = Protocol{
		ReaderVersion: protocol.MinReaderVersion,
		WriterVersion: protocol.MinWriterVersion,
		Features:      features,
		InUse:         featuresInUse(features, &i.snapshot.Metadata),
	}
	for _, job := range jobs.Upkeep {
		if err := i.snapshot.Check(kindOfJob[job]); err != nil {
			i.refuse(job, err)
		}
	}
}

func (i *inspection) refuse(job jobs.Name, err error) {
	if i.Refusal == nil {
		i.Refusal = &Refusal{Reason: strings.TrimPrefix(err.Error(), delta.ErrRefused.Error()+": ")}
	}
	i.Refusal.Jobs = append(i.Refusal.Jobs, job)
}

func (i *inspection) refuses(job jobs.Name) bool {
	return i.Refusal != nil && slices.Contains(i.Refusal.Jobs, job)
}
