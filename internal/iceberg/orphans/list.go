package orphans

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/maintainer/maintainer/internal/iceberg/icetable"
	"github.com/maintainer/maintainer/internal/parallel"
	"github.com/maintainer/maintainer/internal/store/tempname"
	"github.com/maintainer/maintainer/internal/sweep"
	"github.com/maintainer/maintainer/internal/table"
)

const versionHint = "version-hint.text"

// A file is one that the listing has shown.
type file struct {
	name     string
	size     int64
	modified time.Time

	// On a disk Hadoop keeps a hidden checksum beside each file, which goes with it.
	hasChecksum  bool
	checksumSize int64
}

// A listing is what the table's folder holds beside the files that are kept.
type listing struct {
	candidates []file

	// metadataFiles and flinkManifests have those of any age.
	metadataFiles  []file
	flinkManifests []file

	// idleFolders hold no file that stays, and streamFolders a stream's checkpoint.
	idleFolders   []string
	streamFolders []string
}

// IsMetadataFile goes by the name.
func IsMetadataFile(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(name, ".gz"), ".metadata.json")
}

// isHidden tells the names that belong to others, such as _maintainer. A partition's folder may begin with an underscore too.
func isHidden(last string) bool {
	return (strings.HasPrefix(last, "_") || strings.HasPrefix(last, ".")) && !strings.Contains(last, "=") && !tempname.Is(last)
}

// hashFolder is four bytes in base64, which write.object-storage.enabled gave before Iceberg 1.7. One in 64 begins with an underscore.
var hashFolder = regexp.MustCompile(`^_[\w-]{4}[AQgw]$`)

type lister struct {
	state *icetable.State
	reach *reach

	// isCandidate chooses among the files that are not kept.
	isCandidate func(file) bool

	// A folder that was used after idleSince may be about to get a file.
	idleSince time.Time

	mu        sync.Mutex
	found     listing
	nextLevel []folder
}

// A folder is one that is still to be listed.
type folder struct {
	name   string
	isIdle bool
}

// list walks the table's folder a level at a time. It returns table.ErrRefused where another table lives there too.
func list(ctx context.Context, state *icetable.State, reach *reach, idleSince time.Time, isCandidate func(file) bool) (listing, error) {
	l := lister{state: state, reach: reach, idleSince: idleSince, isCandidate: isCandidate, nextLevel: []folder{{}}}
	for len(l.nextLevel) > 0 {
		level := l.nextLevel
		l.nextLevel = nil
		err := parallel.Each(ctx, len(level), sweep.Concurrency, func(ctx context.Context, i int) error { return l.visit(ctx, level[i]) })
		if err != nil {
			return listing{}, err
		}
	}
	return l.found, nil
}

func (l *lister) visit(ctx context.Context, dir folder) error {
	entries, err := l.state.Table.Store.List(ctx, dir.name, "")
	if err != nil {
		return fmt.Errorf("list %s/: %w", dir.name, err)
	}
	holdsStream, err := l.checkTenants(ctx, dir.name, entries)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if holdsStream {
		l.found.streamFolders = append(l.found.streamFolders, dir.name)
		return nil
	}
	checksums := sweep.ChecksumsIn(entries)
	for _, entry := range entries {
		isKept, err := l.sortOut(dir.name, entry, checksums[entry.Name()])
		if err != nil {
			return err
		}
		dir.isIdle = dir.isIdle && !isKept
	}
	if dir.isIdle {
		l.found.idleFolders = append(l.found.idleFolders, dir.name)
	}
	return nil
}

// checkTenants fails for another table, which may use any file here. A stream needs only its own folder.
func (l *lister) checkTenants(ctx context.Context, dir string, entries []fs.DirEntry) (holdsStream bool, _ error) {
	ownFile, _ := l.state.Table.Name(l.state.MetadataPath("file"))
	isOwn := func(tenant sweep.Tenant) bool {
		return tenant.Marker == sweep.IcebergFolder && (dir == "" || path.Join(dir, tenant.Marker) == path.Dir(ownFile))
	}
	tenants, err := sweep.TenantsOf(ctx, l.state.Table.Store, dir, entries, isOwn)
	if err != nil {
		return false, err
	}
	for _, tenant := range tenants {
		if dir == "" || !tenant.IsStream() {
			return false, fmt.Errorf("%w: %s/ holds %s, whose files cannot be told from orphans; move that out of the table's folder",
				table.ErrRefused, strings.TrimSuffix(l.state.Table.Store.Location()+"/"+dir, "/"), strings.Replace(tenant.Kind, "another Delta", "a Delta", 1))
		}
	}
	return len(tenants) > 0, nil
}

// sortOut queues a folder, or notes a file. Links are neither followed nor deleted.
func (l *lister) sortOut(dir string, entry, checksum fs.DirEntry) (isKept bool, _ error) {
	last := entry.Name()
	name := strings.TrimPrefix(dir+"/"+last, "/")
	if entry.IsDir() {
		if last != "" && l.isTablesFolder(name) {
			l.nextLevel = append(l.nextLevel, folder{name: name, isIdle: l.isIdle(entry)})
		}
		return false, nil
	}
	if l.reach.noteListed(name) || last == "" || last == versionHint || !entry.Type().IsRegular() {
		return true, nil
	}
	if isHidden(last) || strings.HasSuffix(last, ".crc") {
		return false, nil
	}
	found, err := describe(name, entry, checksum)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if IsMetadataFile(last) {
		l.found.metadataFiles = append(l.found.metadataFiles, found)
	} else if flinkManifestName.MatchString(last) {
		l.found.flinkManifests = append(l.found.flinkManifests, found)
	}
	if found.modified.IsZero() || !l.isCandidate(found) {
		return true, nil
	}
	l.found.candidates = append(l.found.candidates, found)
	return false, nil
}

func (l *lister) isTablesFolder(name string) bool {
	last := path.Base(name)
	if !isHidden(last) || l.reach.of(name)&holdsFiles != 0 {
		return true
	}
	parent := path.Dir(name)
	return hashFolder.MatchString(last) && (parent == "data" || isDataPath(l.state, parent))
}

func (l *lister) isIdle(dir fs.DirEntry) bool {
	info, err := dir.Info()
	return err == nil && !info.ModTime().IsZero() && !info.ModTime().After(l.idleSince)
}

func describe(name string, entry, checksum fs.DirEntry) (file, error) {
	info, err := entry.Info()
	if err != nil {
		return file{}, err
	}
	found := file{name: name, size: info.Size(), modified: info.ModTime()}
	if checksum == nil {
		return found, nil
	}
	info, err = checksum.Info()
	if err == nil {
		found.hasChecksum = true
		found.checksumSize = info.Size()
	}
	return found, nil
}
