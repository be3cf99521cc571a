package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"
)

// A file whose name ends in a slash is a folder.
type file struct {
	name string
	mode int64
	data []byte
}

func readManual() ([]file, error) {
	repository := os.DirFS(root)
	pages, err := fs.Glob(repository, "docs/*.*")
	if err != nil {
		return nil, err
	}
	var files []file
	for _, name := range append([]string{"README.md"}, pages...) {
		data, err := fs.ReadFile(repository, name)
		if err != nil {
			return nil, err
		}
		files = append(files, file{name, 0o644, data})
	}
	return files, nil
}

func archive(b binary, manual []file) ([]byte, error) {
	program := file{"maintainer", 0o755, b.data}
	if b.os == "windows" {
		program.name += ".exe"
	}
	plain, err := tarOf(append([]file{program}, manual...))
	if err != nil {
		return nil, err
	}
	return gzipOf(plain)
}

// tarOf records no owner and no time, so that equal sources give equal checksums.
func tarOf(files []file) ([]byte, error) {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range files {
		header := tar.Header{Typeflag: tar.TypeReg, Name: f.name, Mode: f.mode, Size: int64(len(f.data)), ModTime: time.Unix(0, 0)}
		if strings.HasSuffix(f.name, "/") {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := w.Close()
	return out.Bytes(), err
}

func gzipOf(data []byte) ([]byte, error) {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write(data)
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}
