package repair

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/maintainer/maintainer/delta"
	"github.com/maintainer/maintainer/internal/logpath"
	"github.com/maintainer/maintainer/storage"
)

// A secondLook goes down to a file that was not found, by listings. A store says
// the same of a file that is behind a broken link, on a disk that is not
// mounted, or under another spelling.
type secondLook struct {
	table  *delta.Table
	listed map[[2]string]folder // by store and name
}

// A folder holds its entries by their loosest spelling.
type folder map[string][]fs.DirEntry

func loosely(name string) string {
	for decoded := logpath.Decode(name); decoded != name; decoded = logpath.Decode(name) {
		name = decoded
	}
	return strings.ToLower(strings.ReplaceAll(name, "+", " "))
}

func (s *secondLook) list(ctx context.Context, store storage.Store, dir string) (folder, error) {
	key := [2]string{store.Location(), dir}
	if s.listed[key] == nil {
		entries, err := store.List(ctx, dir, "")
		if err != nil {
			return nil, err
		}
		s.listed[key] = folder{}
		for _, entry := range entries {
			name := loosely(entry.Name())
			s.listed[key][name] = append(s.listed[key][name], entry)
		}
	}
	return s.listed[key], nil
}

// doubt says why a file may not be gone, or returns "".
func (s *secondLook) doubt(ctx context.Context, uri string) (string, error) {
	store, name, err := s.table.Locate(uri)
	if err != nil {
		return "", err
	}
	if root, err := s.list(ctx, store, ""); err != nil || len(root) == 0 {
		return fmt.Sprintf("nothing at all is in %s, which may only be out of reach", store.Location()), err
	}
	return s.descend(ctx, store, "", loosely(name))
}

// descend looks below dir for the rest of a loose name. Any slash in that may
// be an escaped one, inside a folder's name.
func (s *secondLook) descend(ctx context.Context, store storage.Store, dir, rest string) (string, error) {
	entries, err := s.list(ctx, store, dir)
	if err != nil {
		return "", err
	}
	if found := entries[rest]; len(found) > 0 {
		return fmt.Sprintf("%s is there, and may be that file", path.Join(dir, found[0].Name())), nil
	}
	for cut, c := range rest {
		if c != '/' {
			continue
		}
		for _, entry := range entries[rest[:cut]] {
			name := path.Join(dir, entry.Name())
			if inside, err := s.list(ctx, store, name); err != nil {
				return "", err
			} else if len(inside) == 0 && entry.Type()&fs.ModeSymlink != 0 {
				return fmt.Sprintf("the link %s leads to nothing, and may only be out of reach", name), nil
			}
			if doubt, err := s.descend(ctx, store, name, rest[cut+1:]); doubt != "" || err != nil {
				return doubt, err
			}
		}
	}
	return "", nil
}
