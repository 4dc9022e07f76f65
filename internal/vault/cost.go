package vault

import "usher/internal/seal"

// Cost is how hard the passphrase is stretched. People's passwords get the same.
func (v *Vault) Cost() seal.Cost {
	if u := v.open.Load(); u != nil {
		return u.cost
	}
	return seal.Standard
}
