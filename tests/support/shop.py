"""A scripted project with a decision of every state and standing, a session a day from 1 March 2026."""

from tests.support import scripts

SHOP = r"""
U: checkout charges some cards twice. no new dependencies
C: I'm disabling the pay button after the first click so that it can't be sent again.
patch web/button.js
  -button.disabled = false
  +button.disabled = true
$ pytest => 1 FAILED tests/test_charge.py::test_twice - AssertionError: charged twice\n1 failed, 4 passed in 0.2s
$ git checkout web/button.js => 0
A: Disabling the button didn't help, because the gateway retries by itself. Two options:

  1. Lock the order row while charging.
  2. Send an idempotency key with every charge.
U: 2, row locks stall the warehouse
patch shop/charge.py
  -gateway.charge(order.total)
  +gateway.charge(order.total, idempotency_key=order.uuid)
$ pytest => 0 5 passed in 0.2s
$ git commit -am "Send an idempotency key" => 0 [main a1b2c3d] Send an idempotency key\n 1 file changed, 1 insertion(+)
A: Every charge now carries an idempotency key.
---
U: use memcached for the price list instead of querying postgres
patch shop/prices.py
  -prices = database.query(PRICES)
  +prices = memcached.fetch("price list")
$ pytest => 0 5 passed in 0.2s
$ git commit -qam "Cache the price list" => 0
$ git log --oneline -1 => 0 b2c3d4e Cache the price list
A: The price list comes from memcached.
---
U: thumbnails take ages to load
A: I could put a CDN in front of the thumbnails.
U: no, legal forbids foreign hosting
A: Understood.
---
U: let's use valkey for the price list instead of memcached, because it survives restarts
patch shop/prices.py
  -prices = memcached.fetch("price list")
  +entries = valkey.hgetall(CATALOGUE)
A: Switched to valkey. All tests pass.
---
U: let's use banker's rounding for invoices
patch shop/invoice.py
  -amount = round_up(amount)
  +amount = round_half_even(amount)
$ git commit -am "Round half to even" => 0 [main c3d4e5f] Round half to even\n 1 file changed, 1 insertion(+)
A: Invoices round half to even.
---
U: finance objects, revert the rounding commit
$ git revert --no-edit c3d4e5f => 0 [main d4e5f6a] Revert "Round half to even"\n 1 file changed, 1 insertion(+)
A: Reverted.
---
U: why do we send an idempotency key with every charge?
A: I can't tell from the code.
---
U: how does the voucher ledger work?
A: Each voucher ledger entry is signed with the store key. The voucher ledger is append only.
"""


def ingest(archive, folder, text):
    script = scripts.parse(text, "shop")
    archive.ingest(script.write(folder), embed=False)
    return script
