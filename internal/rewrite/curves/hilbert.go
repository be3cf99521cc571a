package curves

// hilbertTranspose turns a point's coordinates into its place on the Hilbert
// curve, with that number's bits dealt out over the coordinates as a Z-order
// would interleave them. The method is John Skilling's, "Programming the
// Hilbert curve" (2004). It looks at the highest bits of each coordinate only.
func hilbertTranspose(point []uint16, bits int) {
	lowest := RankBits - bits
	for level := RankBits - 1; level > lowest; level-- {
		below := uint16(1)<<level - 1
		for i := range point {
			// Either reflect the first axis, or exchange it with this one.
			set := -(point[i] >> level & 1)
			exchanged := (point[0] ^ point[i]) & below &^ set
			point[0] ^= below&set | exchanged
			point[i] ^= exchanged
		}
	}
	for i := 1; i < len(point); i++ {
		point[i] ^= point[i-1]
	}
	var flips uint16
	for level := RankBits - 1; level > lowest; level-- {
		flips ^= (uint16(1)<<level - 1) & -(point[len(point)-1] >> level & 1)
	}
	for i := range point {
		point[i] ^= flips
	}
}
