package audio

import (
	"encoding/binary"
	"math"
	"sync"
)

// Bounds on a document's backlog, in frames.
const (
	usualBacklog = 4
	mostBacklog  = 75
)

// mixer adds up the frames of a tab's documents, which each keep their own time.
type mixer struct {
	frameSize int

	mu      sync.Mutex
	sources map[any]*source
}

type source struct {
	frames [][]byte
	// started is false for the first turn, which is sat out so that a late frame leaves no gap.
	started bool
}

func newMixer(frameSize int) *mixer { return &mixer{frameSize: frameSize, sources: map[any]*source{}} }

// add takes a document's next frame. A page made it, so it may be anything.
func (m *mixer) add(from any, pcm []byte) {
	if len(pcm) != m.frameSize {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.sources[from]
	if s == nil {
		s = &source{}
		m.sources[from] = s
	}
	s.frames = append(s.frames[max(0, len(s.frames)+1-mostBacklog):], pcm)
}

// next returns the next frame, which is silence if nothing plays.
func (m *mixer) next() []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	sums := make([]int32, m.frameSize/sampleSize)
	for from, s := range m.sources {
		switch {
		case !s.started:
			s.started = true
		case len(s.frames) == 0:
			delete(m.sources, from)
		default:
			for i := range sums {
				sums[i] += int32(int16(binary.LittleEndian.Uint16(s.frames[0][i*sampleSize:])))
			}
			s.frames = s.frames[1:]
		}
	}
	pcm := make([]byte, 0, m.frameSize)
	for _, sum := range sums {
		pcm = binary.LittleEndian.AppendUint16(pcm, uint16(max(math.MinInt16, min(math.MaxInt16, sum))))
	}
	return pcm
}

// behind reports whether a page that was busy has sent its frames in a rush.
// Taking them early keeps the delay from lasting for the rest of the call.
func (m *mixer) behind() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.sources {
		if len(s.frames) > usualBacklog {
			return true
		}
	}
	return false
}
