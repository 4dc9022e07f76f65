//go:build race

package harness

func init() { raced = true }
