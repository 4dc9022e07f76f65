//go:build !linux && !darwin

package disk

import (
	"errors"
	"os"
)

func lock(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func free(string) (bytes uint64, known bool) { return 0, false }
