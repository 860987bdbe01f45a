"""Bank accounts in an event store, and a projection of them. Start `cutlog dev`, and run this."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import cutlog
from cutlog import Condition, Event, EventStore, Match


class InsufficientFundsError(Exception):
    pass


def encode(**fields: object) -> bytes:
    return json.dumps(fields).encode()


def tag(account: str) -> str:
    return f"account:{account}"


def change(event: Event) -> int:
    amount: int = json.loads(event.data)["amount"]
    return -amount if event.type == "Debited" else amount


def open_account(bank: EventStore, account: str, amount: int) -> None:
    """Raises ConflictError if the name is taken."""
    opened = Event("Opened", encode(account=account, amount=amount), [tag(account)])
    bank.append(opened, expected={tag(account): 0})


def balance(bank: EventStore, account: str) -> int:
    return sum(map(change, bank.read_stream(tag(account))))


def transfer(bank: EventStore, key: str, payer: str, payee: str, amount: int) -> None:
    """Moves the money once, however often it is called with this key."""
    if amount <= 0:
        raise ValueError("the amount must be above 0")
    this_transfer = f"transfer:{key}"
    events = [
        Event("Debited", encode(account=payer, amount=amount), [tag(payer), this_transfer]),
        Event("Credited", encode(account=payee, amount=amount), [tag(payee), this_transfer]),
    ]
    # All that the decision rests on. The payee's other transfers are not part of it.
    boundary = [Match(tags=[tag(payer)]), Match(["Opened"], [tag(payee)])]
    while True:
        history = bank.read(boundary)
        past = history.all()
        if any(this_transfer in event.tags for event in past):
            return
        if not any(tag(payee) in event.tags for event in past):
            raise LookupError(f"there is no account {payee}")
        if sum(change(event) for event in past if tag(payer) in event.tags) < amount:
            raise InsufficientFundsError(payer)
        try:
            bank.append(events, Condition(boundary, after=history.head), idempotency_key=key)
        except (cutlog.ConflictError, cutlog.UnknownOutcomeError):
            continue  # Decide again. If the lost append lands after all, the key prevents a second.
        return


def flag_large_debits(bank: EventStore, alerts: EventStore, threshold: int) -> None:
    """Catches up. Its position is stored with its events, so no crash or rival repeats one."""
    while True:
        done = alerts.upstream_position(bank.name) or 0
        try:
            for debit in bank.read(Match(["Debited"]), start=done + 1):
                is_large = -change(debit) >= threshold
                found = [Event("LargeDebit", debit.data, debit.tags)] if is_large else []
                alerts.append(found, upstream=(bank.name, debit.number))
        except cutlog.ConflictError:
            continue  # Another copy got there first.
        return


def main() -> None:
    with cutlog.connect() as client:
        name = f"bank-{uuid.uuid4().hex[:8]}"
        bank, alerts = client.store(name), client.store(f"{name}-alerts")
        open_account(bank, "alice", 100)
        open_account(bank, "bob", 0)

        def pay_bob(number: int) -> bool:
            try:
                transfer(bank, f"rent-{number}", "alice", "bob", 30)
            except InsufficientFundsError:
                return False
            return True

        with ThreadPoolExecutor(8) as pool:
            print(f"{sum(pool.map(pay_bob, range(8)))} of 8 racing transfers of 30 went through")
            for _ in range(2):
                transfer(bank, "refund", "bob", "alice", 5)
            print(f"alice has {balance(bank, 'alice')} and bob has {balance(bank, 'bob')}")
            list(pool.map(lambda _: flag_large_debits(bank, alerts, 20), range(2)))
        print(f"two racing projections raised {alerts.head()} alerts")


if __name__ == "__main__":
    main()
