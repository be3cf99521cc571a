package main

import (
	"encoding/json"
	"errors"
	"path"

	"github.com/opencontainers/go-digest"
	"github.com/opencontainers/image-spec/specs-go"
	oci "github.com/opencontainers/image-spec/specs-go/v1"
)

var schema = specs.Versioned{SchemaVersion: 2}

// layout collects the files of an OCI image layout, and the errors on the way.
type layout struct {
	files []file
	err   error
}

// image returns an OCI archive with one image for all the binaries' platforms.
func image(binaries []binary, version string) ([]byte, error) {
	var l layout
	var manifests []oci.Descriptor
	for i, b := range binaries {
		manifest, err := l.addManifest(b, version)
		if err != nil {
			return nil, err
		}
		entry := l.addBlob(oci.MediaTypeImageManifest, l.encode(manifest))
		entry.Platform = &oci.Platform{OS: b.os, Architecture: b.arch}
		manifests = append(manifests, entry)
		if i == 0 {
			// Docker's classic store reads this file instead, and holds one platform for a tag.
			l.addJSON("manifest.json", []map[string]any{{
				"RepoTags": []string{"maintainer:" + version},
				"Config":   blobPath(manifest.Config),
				"Layers":   []string{blobPath(manifest.Layers[0])},
			}})
		}
	}
	all := l.addBlob(oci.MediaTypeImageIndex, l.encode(index(manifests...)))
	all.Annotations = map[string]string{oci.AnnotationRefName: "maintainer:" + version}
	l.addJSON(oci.ImageIndexFile, index(all))
	l.addJSON(oci.ImageLayoutFile, oci.ImageLayout{Version: oci.ImageLayoutVersion})
	if l.err != nil {
		return nil, l.err
	}
	return tarOf(l.files)
}

// addManifest adds one platform's layer and configuration, and returns their manifest.
func (l *layout) addManifest(b binary, version string) (oci.Manifest, error) {
	plain, err := tarOf(rootfs(b))
	if err != nil {
		return oci.Manifest{}, err
	}
	layer, err := gzipOf(plain)
	if err != nil {
		return oci.Manifest{}, err
	}
	config := oci.Image{
		Platform: oci.Platform{OS: b.os, Architecture: b.arch},
		RootFS:   oci.RootFS{Type: "layers", DiffIDs: []digest.Digest{digest.FromBytes(plain)}},
		Config: oci.ImageConfig{
			User:       user,
			Entrypoint: []string{"/maintainer"},
			Labels:     map[string]string{oci.AnnotationTitle: "maintainer", oci.AnnotationVersion: version},
		},
	}
	return oci.Manifest{
		Versioned: schema,
		MediaType: oci.MediaTypeImageManifest,
		Config:    l.addBlob(oci.MediaTypeImageConfig, l.encode(config)),
		Layers:    []oci.Descriptor{l.addBlob(oci.MediaTypeImageLayerGzip, layer)},
	}, nil
}

func (l *layout) addBlob(mediaType string, data []byte) oci.Descriptor {
	blob := oci.Descriptor{MediaType: mediaType, Digest: digest.FromBytes(data), Size: int64(len(data))}
	l.files = append(l.files, file{blobPath(blob), 0o644, data})
	return blob
}

func (l *layout) addJSON(name string, value any) {
	l.files = append(l.files, file{name, 0o644, l.encode(value)})
}

func (l *layout) encode(value any) []byte {
	data, err := json.Marshal(value)
	l.err = errors.Join(l.err, err)
	return data
}

func index(manifests ...oci.Descriptor) oci.Index {
	return oci.Index{Versioned: schema, MediaType: oci.MediaTypeImageIndex, Manifests: manifests}
}

func blobPath(blob oci.Descriptor) string {
	return path.Join(oci.ImageBlobsDir, blob.Digest.Algorithm().String(), blob.Digest.Encoded())
}
