package scope

import "fmt"

// arrival is a file on its way into a folder. Until it has arrived or failed, its
// bytes are on the disk but not in the folder, so they have a limit of their own.
type arrival struct {
	folder *Folder

	// Guarded by folder.counting.
	size  int64
	ended bool

	written int64
}

// grow makes room for the file to have size bytes.
func (a *arrival) grow(size int64) error {
	f := a.folder
	if err := f.CheckSize(size); err != nil {
		return err
	}
	f.counting.Lock()
	defer f.counting.Unlock()
	if a.ended || size <= a.size {
		return nil
	}
	if f.arriving+size-a.size > f.limits.Folder {
		return fmt.Errorf("%w: an agent may have %s of files arriving at once; wait for one to finish", ErrTooLarge, inUnits(f.limits.Folder))
	}
	f.arriving, a.size = f.arriving+size-a.size, size
	return nil
}

// Write only counts, and fails when there is no room.
func (a *arrival) Write(data []byte) (int, error) {
	a.written += int64(len(data))
	return len(data), a.grow(a.written)
}

func (a *arrival) end() {
	a.folder.counting.Lock()
	defer a.folder.counting.Unlock()
	a.folder.arriving -= a.size
	a.size, a.ended = 0, true
}
