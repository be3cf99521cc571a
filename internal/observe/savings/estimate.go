package savings

import (
	"math"

	"github.com/maintainer/maintainer/internal/prices"
	"github.com/maintainer/maintainer/internal/text/units"
)

// An Estimate puts the policy's prices on some totals.
type Estimate struct {
	Currency string `json:"currency,omitempty"`

	// FreedPerMonth is what the deleted files would cost to keep, and AddedPerMonth
	// what the new ones do. A rewrite saves storage only once its inputs are deleted.
	FreedPerMonth float64 `json:"freed_per_month"`
	AddedPerMonth float64 `json:"added_per_month"`

	// Spent is what the requests and the time cost, once.
	Spent float64 `json:"spent"`
}

// Estimate is nil without prices.
func (t Totals) Estimate(list prices.List) *Estimate {
	if list.IsEmpty() {
		return nil
	}
	perByte := list.StorageGiBMonth / units.GiB
	return &Estimate{
		Currency:      list.Currency,
		FreedPerMonth: rounded(float64(t.BytesFreed) * perByte),
		AddedPerMonth: rounded(float64(t.BytesAdded) * perByte),
		Spent:         rounded(float64(t.Requests)/1000*list.Per1000Requests + t.Seconds/3600*list.ComputeHour),
	}
}

func rounded(amount float64) float64 { return math.Round(amount*1e9) / 1e9 }
