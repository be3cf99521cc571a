package audit

import (
	"testing"

	"github.com/maintainer/maintainer/internal/promise"
)

func TestFields(t *testing.T) { promise.Keep(t, "audit", promise.Fields("line", record{})) }
