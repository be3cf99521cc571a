package policycheck

import (
	"github.com/maintainer/maintainer/internal/table/age"
	"github.com/maintainer/maintainer/policies"
)

// ExpiryRule is what a policy says about the age of rows.
func ExpiryRule(policy policies.Policy) age.Rule {
	return age.Rule{Column: policy.Expire.Column, After: policy.Expire.After, Format: policy.Expire.Format, Zone: policy.Zone}
}

// Expires reports whether a policy has passes delete old rows.
func Expires(policy policies.Policy) bool { return policy.Expire.Enabled && policy.Expire.After > 0 }
