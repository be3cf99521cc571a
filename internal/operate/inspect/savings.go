package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go/format"

	"github.com/maintainer/maintainer/internal/parquet"
	"github.com/maintainer/maintainer/internal/planned"
	"github.com/maintainer/maintainer/internal/rewrite"
	"github.com/maintainer/maintainer/internal/rewrite/cube"
	"github.com/maintainer/maintainer/internal/rewrite/engine"
	"github.com/maintainer/maintainer/internal/table"
	"github.com/maintainer/maintainer/internal/text/units"
	"github.com/maintainer/maintainer/planner"
)

// A sample is taken at a few places of the table, each of a few neighbouring files.
const (
	samplePlaces  = 3
	bytesPerPlace = 2 * units.MiB
	filesPerPlace = 16

	// A smaller table has nothing worth saving.
	leastSampledBytes = 256 * units.KiB

	// A change of codec is proposed from this saving on.
	leastProposedSaving = 0.05
)

// Savings estimate, from a sample, what the live rows would take if all were rewritten.
type Savings struct {
	// Compression is the codec that the sampled files have.
	Compression  string     `json:"compression,omitempty"`
	SampledBytes int64      `json:"sampled_bytes"`
	Estimates    []Estimate `json:"estimates"`

	// Error says why there are no estimates. It says nothing of the table's health.
	Error string `json:"error,omitempty"`
}

// An Estimate is for one codec and effort.
type Estimate struct {
	Compression string `json:"compression"`
	Effort      string `json:"effort"`
	Bytes       int64  `json:"bytes"`

	// Saving is the share of today's size that would go. It is negative where the files would grow.
	Saving float64 `json:"saving"`
}

// Of returns the estimate for a codec and an effort, or a zero one.
func (s *Savings) Of(compression, effort string) Estimate {
	i := slices.IndexFunc(s.Estimates, func(e Estimate) bool { return e.Compression == compression && e.Effort == effort })
	if i < 0 {
		return Estimate{}
	}
	return s.Estimates[i]
}

// OfZstd is the share that zstd would save over the present codec, where both are rewritten at the default effort.
func (s *Savings) OfZstd() float64 {
	present := s.Of(s.Compression, "balanced")
	if present.Bytes == 0 {
		return 0
	}
	return 1 - float64(s.Of("zstd", "balanced").Bytes)/float64(present.Bytes)
}

func effortsIf(isSampled bool, efforts ...string) []string {
	if !isSampled {
		return nil
	}
	return efforts
}

func (i *inspection) estimateSavings(ctx context.Context, request planner.Request) {
	if len(i.efforts) == 0 || !i.isPresent() || table.SizeOf(i.table.Files()) < leastSampledBytes {
		return
	}
	savings := &Savings{Estimates: []Estimate{}}
	if err := i.sample(ctx, request, savings); err != nil {
		savings = &Savings{Estimates: []Estimate{}, Error: err.Error()}
	}
	if savings.SampledBytes > 0 || savings.Error != "" {
		i.Savings = savings
	}
}

func (i *inspection) sample(ctx context.Context, request planner.Request, savings *Savings) error {
	rewriter, err := planned.NewRewriter(request, i.sharedResources())
	if err != nil {
		return err
	}
	places := placesToSample(i.table.Files())
	if len(places) == 0 {
		return nil
	}
	// Only the start of a row group is read, so none is fetched whole.
	rewriter.PrefetchBytes = 0
	present, err := rewriter.CodecOf(ctx, slices.MaxFunc(places[0], bySize))
	if err != nil {
		return err
	}
	savings.Compression = parquet.CodecName(present)
	ways := savings.addEstimates(present, i.efforts)
	for _, files := range places {
		mayReorder := !slices.ContainsFunc(files, func(f *table.File) bool { return cube.IsClustered(f) || request.SortedElsewhere[f] != nil })
		tryout, err := rewriter.Try(ctx, files, bytesPerPlace, mayReorder, ways)
		if err != nil {
			return err
		}
		savings.SampledBytes += tryout.StoredBytes
		for n, bytes := range tryout.Bytes {
			savings.Estimates[n].Bytes += bytes
		}
	}
	savings.scaleTo(liveBytes(i.table.Files()))
	return nil
}

func bySize(a, b *table.File) int { return cmp.Compare(a.Size(), b.Size()) }

// sharedResources allow for many tables being inspected at once.
func (i *inspection) sharedResources() rewrite.Options {
	return rewrite.WithShare(i.Runner.Resources, max(i.Runner.Resources.MemoryBytes/maxTablesAtOnce, logBytes))
}

// addEstimates adds one for each effort, with the present codec and with zstd, and returns their ways.
func (s *Savings) addEstimates(present parquet.Codec, efforts []string) (ways []engine.Way) {
	for _, codec := range slices.Compact([]parquet.Codec{present, format.Zstd}) {
		for _, effort := range efforts {
			ways = append(ways, engine.Way{Codec: codec, Effort: planned.EffortByName(effort)})
			s.Estimates = append(s.Estimates, Estimate{Compression: parquet.CodecName(codec), Effort: effort})
		}
	}
	return ways
}

// scaleTo turns the sample's sizes into the table's.
func (s *Savings) scaleTo(tableBytes float64) {
	for n := range s.Estimates {
		estimate := &s.Estimates[n]
		share := float64(estimate.Bytes) / float64(max(s.SampledBytes, 1))
		estimate.Bytes = int64(share * tableBytes)
		estimate.Saving = 1 - share
	}
}

// liveBytes leaves out the share of the rows that are known to be deleted.
func liveBytes(files []*table.File) (bytes float64) {
	for _, f := range files {
		deleted := f.DeletedRows()
		bytes += float64(f.Size()) * (1 - float64(deleted)/float64(max(f.Rows(), deleted, 1)))
	}
	return bytes
}

// placesToSample spreads the places evenly over the table's bytes. No file is in two.
func placesToSample(files []*table.File) (places [][]*table.File) {
	total := table.SizeOf(files)
	taken := map[*table.File]bool{}
	var passed int64
	for at, f := range files {
		passed += f.Size()
		isDue := len(places) < samplePlaces && passed*samplePlaces > int64(len(places))*total
		if isDue && !taken[f] && isCheapToRead(f) {
			place := neighboursOf(files[at:])
			for _, neighbour := range place {
				taken[neighbour] = true
			}
			places = append(places, place)
		}
	}
	return places
}

// isCheapToRead is false for a file whose deleted rows may take many delete files to find.
func isCheapToRead(f *table.File) bool { return table.DeletesOf(f) == nil }

// neighboursOf returns the first file, and the next ones of its partition.
func neighboursOf(files []*table.File) (place []*table.File) {
	var bytes int64
	for _, f := range files {
		if f.Partition() == files[0].Partition() && isCheapToRead(f) {
			place = append(place, f)
			bytes += f.Size()
		}
		if bytes >= bytesPerPlace || len(place) == filesPerPlace {
			break
		}
	}
	return place
}

// proposedCodec is a line for a starter policy, or "" where zstd saves little.
func proposedCodec(found *Findings) string {
	savings := found.Savings
	if savings == nil || savings.OfZstd() < leastProposedSaving {
		return ""
	}
	line := fmt.Sprintf("compact: {compression: zstd} # about %.0f%% smaller than %s", 100*savings.OfZstd(), savings.Compression)
	// The table's own choice of a codec may be for a reader that knows no other.
	if found.askedCompression != "" {
		return "# " + line + ", but " + found.askedCompression + " is asked for"
	}
	return line + "; every reader must know zstd"
}
