package main

import (
	"encoding/pem"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// user is numeric, so that a kubelet can check runAsNonRoot.
const user = "65532:65532"

// rootfs is all that is in the image. The time zones are inside the binary.
func rootfs(b binary) []file {
	return []file{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, caRoots()},
		{"maintainer", 0o755, b.data},
		{"tmp/", 0o1777, nil},
	}
}

// caRoots returns Mozilla's roots as go.mod pins them, and not this machine's,
// which may include private ones.
func caRoots() []byte {
	var roots []byte
	for r := range bundle.Roots() {
		// PEM cannot say that a root is distrusted from some date on.
		if r.Constraint == nil {
			roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate})...)
		}
	}
	return roots
}
