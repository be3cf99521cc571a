package curves

// A sorted file may end anywhere between these shares of the target size, which
// leaves room to end it at the edge of a cell. The sort and its simulation must agree on them.
const (
	LeastFill = 0.8
	MostFill  = 1.25
)
