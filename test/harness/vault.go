package harness

func (u *Usher) createVault() {
	u.t.Helper()
	u.Run("init")
}
