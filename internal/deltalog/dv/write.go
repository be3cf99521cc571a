package dv

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/deltalog/z85"
	"github.com/maintainer/maintainer/internal/table/rowset"
	"github.com/maintainer/maintainer/storage"
)

// Write stores vectors in one new, durable file, and returns its name. An
// empty bitmap gets a nil vector.
func Write(ctx context.Context, store storage.Store, deleted []*roaring.Bitmap) (string, []*delta.DeletionVector, error) {
	id := uuid.New()
	data := []byte{fileVersion}
	vectors := make([]*delta.DeletionVector, len(deleted))
	for i, rows := range deleted {
		if rows.IsEmpty() {
			continue
		}
		start := len(data)
		var err error
		data, err = rowset.AppendFramed(data, rows)
		if err != nil {
			return "", nil, err
		}
		vectors[i] = &delta.DeletionVector{
			StorageType:    storedByUUID,
			PathOrInlineDv: z85.Encode(id[:]),
			Offset:         new(int32(start)),
			SizeInBytes:    int32(len(data) - start - rowset.FrameBytes),
			Cardinality:    int64(rows.GetCardinality()),
		}
	}
	name := fileName(id)
	if err := create(ctx, store, name, data); err != nil {
		return "", nil, fmt.Errorf("write %s: %w", name, err)
	}
	return name, vectors, nil
}

func create(ctx context.Context, store storage.Store, name string, data []byte) error {
	file, err := store.Create(ctx, name)
	if err != nil {
		return err
	}
	defer file.Abort()
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Commit()
}

func fileName(id uuid.UUID) string { return "deletion_vector_" + id.String() + ".bin" }
