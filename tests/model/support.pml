// Leases and linearizable reads, as src/node/peers/leases.cc, src/group/env/lease_grants.h and
// src/group/calls/read_barrier.cc build them. README.md says what is left out.
//
// Of two masters at once, one has the lower ballot, and by symmetry that is node 0. So only node
// 0's heartbeats, lease and reads are followed, and its rivals are taken at their worst: one is
// master, and has reported a write, the moment that a majority has promised its ballot.

#ifndef NODES
#define NODES 3
#endif
#ifndef BALLOTS
#define BALLOTS 2  // Each is written as its rank, from 1, as in log.pml.
#endif
#ifndef LEASE
#define LEASE 2  // In ticks. With 0, no lease grant binds anyone, as if every clock were wrong.
#endif
#ifndef DRIFT
#define DRIFT 0  // How many ticks the supporters' clocks may gain on node 0's.
#endif
#ifndef RESTARTS
#define RESTARTS 0
#endif
#ifndef READS
#define READS 0  // With 1, node 0 serves any number of reads, one after another.
#endif
#if BALLOTS < 2 || BALLOTS > 4 || NODES > 5
#error "2 to 4 ballots, and at most 5 nodes"
#endif

#define HAS(set, n) (((set) >> (n)) & 1)
#define SIZE(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3) + HAS(set, 4))
#define IS_MAJORITY(set) (2 * SIZE(set) > NODES)

mtype = { RIVAL, THIS_START, EARLIER_START }  // The last two are node 0's.

typedef Ballot {
  mtype owner;     // Zero until it is used.
  byte promisers;  // One bit for each node.
  bool won         // Its Accepts may arrive at any time from now on.
}

// Times count down to zero, which keeps the states finite however long a run lasts.
typedef Grant {
  byte epoch;  // Zero: there is none.
  byte left;   // Of the time for which node 0 trusts it, on node 0's clock.
  bool fresh   // It answers a heartbeat that was sent after the waiting read arrived.
}

Ballot ballot[BALLOTS + 1];
byte promised[NODES];

// At each supporter, and on the way from there.
byte epoch_given[NODES] = 1;
byte supported_for[NODES];
Grant reply[NODES];

// At node 0.
bool standing;          // It is the candidate or master of the ballot that it has promised.
Grant grant[NODES];
byte following[NODES];  // The epoch in which each node followed that ballot.
byte accepters;         // Of its term record.
byte released;          // The last ballot whose release it has sent.

// A term record stands for all that its master writes, so a place in the log is a ballot too.
byte executed;   // At node 0.
byte succeeded;  // The last place for which any master has reported success.
bool reading;
byte read_must_see;

byte restarts, drifted;

hidden byte n, backers;
hidden byte one_master, no_stale_read, unreached;  // These name the assertions.

#define self _pid
#define LEADS (standing && ballot[promised[0]].won)
#define MAX(a, b) (a > b -> a : b)

// ---- The safeguards that are conditions. The others stand where they act.

#ifdef WITHOUT_DRIFT_ALLOWANCE
#define TRUSTED LEASE
#else
#define TRUSTED (LEASE - DRIFT)
#endif

#ifdef WITHOUT_KEEPING_GRANTS
#define GRANT_HAS_ENDED true
#else
#define GRANT_HAS_ENDED (supported_for[self] == 0)
#endif

#ifdef WITHOUT_BALLOT_IN_RELEASE
#define IS_RELEASED(b) (released != 0)
#else
#define IS_RELEASED(b) (released >= b)
#endif

#ifdef WITHOUT_TERM_RECORD_FIRST
#define TERM_IS_OPEN true
#else
#define TERM_IS_OPEN (executed == promised[0])
#endif

#ifdef WITHOUT_LATER_HEARTBEAT
#define COUNTS_FOR_A_READ true
#else
#define COUNTS_FOR_A_READ reading
#endif

// ---- Time

inline Clear(p) { p.epoch = 0; p.left = 0; p.fresh = false }

// A grant that backs neither a lease nor a read is forgotten, which saves states.
inline ForgetIfSpent(p) { p.epoch = (p.left == 0 && !p.fresh -> 0 : p.epoch) }

inline CountDown(timer) { timer = (timer > 0 -> timer - 1 : 0) }

inline Tick() {
  for (n : 1 .. NODES - 1) {
    CountDown(supported_for[n]);
#ifndef WITHOUT_COUNTING_FROM_SENDING
    CountDown(reply[n].left);
#endif
    CountDown(grant[n].left);
    ForgetIfSpent(reply[n]);
    ForgetIfSpent(grant[n])
  }
  skip  // Spin lets no d_step end in a loop.
}

inline GainATick() {
  for (n : 1 .. NODES - 1) { CountDown(supported_for[n]) }
  drifted++
}

// ---- Heartbeats

// A heartbeat that arrives at once is the worst case: a slow one binds its receiver for longer and
// gives node 0 no more. The reply takes any time, and is lost if the next one is sent first.
inline OnHeartbeat() {
  supported_for[self] = LEASE;
  reply[self].epoch = epoch_given[self];
  reply[self].left = TRUSTED;
  reply[self].fresh = COUNTS_FOR_A_READ;
  ForgetIfSpent(reply[self])
}

inline DeliverReply() {
  grant[self].epoch = reply[self].epoch;
  grant[self].left = reply[self].left;
  grant[self].fresh = reply[self].fresh;
  Clear(reply[self])
}

// Node 0 counts itself, and each voter that has not raised its epoch since it followed.
inline FindBackers(condition) {
  backers = 1;
  for (n : 1 .. NODES - 1) {
    backers = backers | ((following[n] >= grant[n].epoch && condition) << n)
  }
}

// ---- Elections

inline StepDown() {
  EndRead();
  for (n : 1 .. NODES - 1) { following[n] = 0 }
  accepters = 0;
  standing = false
}

inline Resign() { StepDown(); released = promised[0] }

inline Follow(b) {
  if
  :: self == 0 && standing && b != promised[0] -> Resign()
  :: else
  fi;
  promised[self] = b
}

inline Promise(b) {
  Follow(b);
  ballot[b].owner = (ballot[b].owner == 0 -> RIVAL : ballot[b].owner);
  ballot[b].promisers = ballot[b].promisers | (1 << self);
  if
  :: ballot[b].won || IS_MAJORITY(ballot[b].promisers) ->
    ballot[b].won = true;
    ballot[b].promisers = 0;
    succeeded = (ballot[b].owner == RIVAL -> MAX(b, succeeded) : succeeded)
  :: else
  fi
}

inline WithdrawAndPromise(b) {
#ifndef WITHOUT_WITHDRAWAL
  epoch_given[self]++;
#endif
  Promise(b)
}

inline Stand(b) {
  ballot[b].owner = THIS_START;
  Promise(b);
  standing = true
}

// It neither waits nor withdraws: for a ballot that has won, a majority has done that already.
inline OnAccept(b, reaches_term_record) {
  Follow(b);
  if
  :: standing && b == promised[0] ->
    accepters = accepters | (reaches_term_record << self);
    following[self] = epoch_given[self]
  :: else
  fi
}

inline ExecuteTermRecord() {
  executed = promised[0];
  succeeded = MAX(executed, succeeded)
}

// It sends no release, and replies to its last start no longer count.
inline RestartNode0() {
  StepDown();
  executed = 0;
  for (n : 1 .. NODES - 1) { Clear(reply[n]); Clear(grant[n]) }
  for (n : 1 .. BALLOTS) {
    ballot[n].owner = (ballot[n].owner == THIS_START -> EARLIER_START : ballot[n].owner)
  }
  restarts++
}

// Neither its epoch nor its grants are stored.
inline RestartSupporter() {
#ifdef WITHOUT_EPOCH_PER_START
  epoch_given[self] = 1;
#else
  epoch_given[self]++;
#endif
#ifdef WITHOUT_WAIT_AFTER_RESTART
  supported_for[self] = 0;
#else
  supported_for[self] = LEASE;
#endif
  restarts++
}

// ---- Reads

inline BeginRead() {
  reading = true;
  read_must_see = succeeded
}

inline EndRead() {
  reading = false;
  for (n : 1 .. NODES - 1) {
    reply[n].fresh = reply[n].fresh && COUNTS_FOR_A_READ;
    grant[n].fresh = grant[n].fresh && COUNTS_FOR_A_READ;
    ForgetIfSpent(reply[n]);
    ForgetIfSpent(grant[n])
  }
  read_must_see = 0
}

inline AnswerReadIfConfirmed() {
  FindBackers(grant[n].fresh);
  if
  :: IS_MAJORITY(backers) ->
    no_stale_read = (executed >= read_must_see);
    assert(no_stale_read);
#ifdef REACH_READ_AT_SECOND_MASTER
    unreached = (ballot[read_must_see].owner != RIVAL);
    assert(unreached);
#endif
    EndRead()
  :: else
  fi
}

// ---- What a node can do next

#define FOLLOWED ballot[promised[self]].owner
#define LEAVES_NODE_0(b) (FOLLOWED != 0 && FOLLOWED != RIVAL && FOLLOWED != ballot[b].owner)

// A release, or the news of a restart, may or may not have arrived, so every way stays open.
inline StepWith(b) {
  if
  :: d_step { self == 0 && b > promised[0] && ballot[b].owner == 0 -> Stand(b) }
  :: d_step {
      b > promised[self] && (self == 0 || !LEAVES_NODE_0(b) || IS_RELEASED(promised[self])) ->
      Promise(b)
    }
  :: d_step {
      b > promised[self] && self != 0 && LEAVES_NODE_0(b) &&
      (GRANT_HAS_ENDED || FOLLOWED == EARLIER_START) -> WithdrawAndPromise(b)
    }
  :: d_step { ballot[b].won && b >= promised[self] && self != 0 -> OnAccept(b, 1) }
  // The reply to a recovered value or a probe carries the epoch too.
  :: d_step { LEADS && b == promised[0] && b >= promised[self] && self != 0 -> OnAccept(b, 0) }
  fi
}

active [NODES] proctype Node() {
  do
  :: StepWith(1)
  :: StepWith(2)
#if BALLOTS >= 3
  :: StepWith(3)
#endif
#if BALLOTS >= 4
  :: StepWith(4)
#endif
  :: d_step { self != 0 -> OnHeartbeat() }
  :: d_step { reply[self].epoch != 0 && reply[self].epoch >= grant[self].epoch -> DeliverReply() }
  :: d_step { self != 0 && restarts < RESTARTS -> RestartSupporter() }
  :: d_step { self == 0 && restarts < RESTARTS -> RestartNode0() }
  :: d_step { self == 0 && LEADS && IS_MAJORITY(accepters | 1) -> ExecuteTermRecord() }
  :: d_step { self == 0 && standing -> Resign() }
#ifdef WITHOUT_ENDING_LEASE_BEFORE_RELEASE
  :: d_step { self == 0 && standing -> released = promised[0] }
#endif
#if READS
  :: d_step { self == 0 && LEADS && !reading -> BeginRead() }
  :: d_step { self == 0 && reading && TERM_IS_OPEN -> AnswerReadIfConfirmed() }
#endif
  od
}

active proctype Clock() {
  do
  :: d_step { LEASE > 0 -> Tick() }
  :: d_step { drifted < DRIFT -> GainATick() }
  od
}

// ---- What must hold in every state

// Each REACH_ switch asserts that a state is never reached, so that the verifier must find it.
inline CheckIsMaster() {
  FindBackers(grant[n].left > 0);
  if
  :: IS_MAJORITY(backers) ->
    for (n : promised[0] + 1 .. BALLOTS) { one_master = !ballot[n].won; assert(one_master) }
#ifdef REACH_LEASE_AFTER_WITHDRAWAL
    unreached = !(HAS(backers, 1) && grant[1].epoch > 1 + restarts);
    assert(unreached);
#endif
    no_stale_read = (executed >= succeeded);  // A read by lease asks nobody.
    assert(no_stale_read)
  :: else
  fi
}

active proctype Observer() {
  do
  :: d_step { LEADS && TERM_IS_OPEN -> CheckIsMaster() }
  od
}
