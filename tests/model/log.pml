// One group's log, as src/instance builds it. README.md says what is left out.
//
// There are no channels. What a ballot has ever sent stays readable in its record, so any replica
// may receive it late, twice or never. A reply counts at once, and its receiver acts when it likes.

#ifndef NODES
#define NODES 3
#endif
#ifndef OLD_VOTERS
#define OLD_VOTERS ((1 << NODES) - 1)  // Sets of nodes have one bit for each.
#endif
#ifndef NEW_VOTERS
#define NEW_VOTERS 0
#endif
#ifndef OLD_BALLOTS
#define OLD_BALLOTS 2
#endif
#ifndef NEW_BALLOTS
#define NEW_BALLOTS 0  // With none, nobody proposes a change.
#endif
#ifndef INSTANCES
#define INSTANCES 2
#endif
#ifndef WINDOW
#define WINDOW 2
#endif
#ifndef CRASHES
#define CRASHES 0
#endif

// Only the order of ballots matters, so (version, round, member, start count) is written as its
// rank, from 1. Any voter may take any unused rank of its version, in any order of time.
#define BALLOTS (OLD_BALLOTS + NEW_BALLOTS)
#define VERSION_OF(b) ((b) > OLD_BALLOTS -> 2 : 1)
#if BALLOTS > 4 || NODES > 5
#error "at most 4 ballots and 5 nodes"
#endif

#define HAS(set, n) (((set) >> (n)) & 1)
#define SIZE(set) (HAS(set, 0) + HAS(set, 1) + HAS(set, 2) + HAS(set, 3) + HAS(set, 4))
#define VOTERS(version) ((version) == 1 -> OLD_VOTERS : NEW_VOTERS)
#define IS_MAJORITY(set, version) (2 * SIZE((set) & VOTERS(version)) > SIZE(VOTERS(version)))

// A value is the rank of the ballot that first proposed it, so rivals never propose the same one.
#define NO_OP 8
#define CHANGE 16  // Added to a value that changes the members.

// Arrays by instance start at 1, and end in an entry that stays empty.
#define SLOTS (INSTANCES + 2)

typedef Store {
  byte promised;
  byte mark;        // Everything through this instance is known to be chosen.
  byte decided;     // The ballot that got the change chosen. Zero while in version 1.
  byte vote[SLOTS]  // Its ballot, which tells the value. Forgotten once the mark has passed.
}

mtype = { PREPARING, LEADING, OVER }

typedef Ballot {
  mtype phase;  // Zero until it is used.

  // What it has sent.
  byte value[SLOTS];
  byte announced;  // Its highest chosen mark.
  byte change;     // The instance in which it proposes the change, if it does.
  bool noticed;    // It got the change chosen, so notices that name it are on their way.

  // What its owner keeps in memory.
  byte promisers;
  byte must_learn;
  byte highest[SLOTS];  // The highest ballot among the promised votes.
  byte accepters[SLOTS]
}

Store memory[NODES];
bool owns[NODES];  // It is the candidate or master of the ballot that it has promised.
Ballot ballot[BALLOTS + 1];
byte served[3];  // By version: how far the pages reach that were sent with that label.

// A write that is synced in the end looks like one synced at once, with a slow reply. So a disk
// keeps up until it stalls, and the crash that follows loses everything written since.
bool stalled[NODES];
bool unsynced[NODES];  // A write that replies wait for is among those.
Store disk[NODES];     // Only while stalled.
byte crashes;

byte chosen[SLOTS];  // The first value that anyone learned. Only the checks and pages read it.

hidden byte i, k, next, holders, in_charge;
hidden byte agreement, never_lost, change_is_current, unreached;  // These name the assertions.

#define self _pid
#define me memory[self]
#define mine ballot[me.promised]
#define MY_VERSION (me.decided == 0 -> 1 : 2)
#define SINCE ballot[me.decided].change
#define SEATED HAS(VOTERS(MY_VERSION), self)
#define IS_CANDIDATE (owns[self] && mine.phase == PREPARING)
#define IS_MASTER (owns[self] && mine.phase == LEADING)
#define VOTED_VALUE(store, at) ballot[store.vote[at]].value[at]
#define WAS_SENT(b, at) (ballot[b].value[at] != 0 && (at) <= ballot[b].announced + WINDOW)

// ---- The safeguards that are conditions. The others stand where they act.

#ifdef WITHOUT_PROMISE
#define PROMISE_ALLOWS(b) true
#else
#define PROMISE_ALLOWS(b) (b >= me.promised)
#endif

#ifdef WITHOUT_SYNC_BEFORE_REPLY
#define MAY_REPLY true
#else
#define MAY_REPLY (!unsynced[self])
#endif

#ifdef WITHOUT_HIGHEST_BALLOT
#define OUTRANKS(b, best) (best == 0)
#else
#define OUTRANKS(b, best) (b > best)
#endif

// A promise is silent about the instances through its mark.
#ifdef WITHOUT_LEARNING_BEFORE_LEADING
#define KNOWS_WHAT_WAS_OMITTED true
#else
#define KNOWS_WHAT_WAS_OMITTED (me.mark >= mine.must_learn)
#endif

#ifdef WITHOUT_ANNOUNCING_BALLOT
#define MARK_VOUCHES_FOR(b) (b != 0)
#else
#define MARK_VOUCHES_FOR(b) (b == me.promised)
#endif

// A master's marks vouch for its own values, so it must not move its mark over another's.
#ifdef WITHOUT_MASTER_REFUSING_PAGES
#define TAKES_PAGES true
#else
#define TAKES_PAGES (!IS_MASTER)
#endif

#ifdef WITHOUT_STOP_AFTER_CHANGE
#define MAY_GO_ON true
#else
#define MAY_GO_ON (mine.change == 0)
#endif

#ifdef WITHOUT_STOP_IN_RECOVERY
#define RECOVERY_GOES_ON true
#else
#define RECOVERY_GOES_ON (mine.change == 0)
#endif

// Other messages hold a ballot, which repeats their version. A page has only the label.
#ifdef WITHOUT_VERSION_LABELS
#define PAGE_HAS(at) (at <= served[1] || at <= served[2])
#else
#define PAGE_HAS(at) (at <= served[MY_VERSION])
#endif

#ifdef WITHOUT_DECIDING_BALLOT
#define NOTICE_VOUCHES_FOR(b) (b != 0)
#else
#define NOTICE_VOUCHES_FOR(b) (b >= me.decided)
#endif

#ifdef WITHOUT_CATCHING_UP_TO_VOTE
#define MAY_VOTE SEATED
#else
#define MAY_VOTE (SEATED && me.mark >= SINCE)
#endif

#define HEEDS(b) (VERSION_OF(b) == MY_VERSION && MAY_VOTE)

// ---- The disk

inline Copy(to, from) {
  to.promised = from.promised;
  to.mark = from.mark;
  to.decided = from.decided;
  for (i : 1 .. INSTANCES) { to.vote[i] = from.vote[i] }
  skip  // Spin lets no d_step end in a loop.
}

inline RequestSync() { unsynced[self] = stalled[self] }

inline Stall() {
  crashes++;
  stalled[self] = true;
  Copy(disk[self], me)
}

inline Crash() {
  Resign();
  Copy(me, disk[self]);
  disk[self].promised = 0;
  disk[self].mark = 0;
  disk[self].decided = 0;
  for (i : 1 .. INSTANCES) { disk[self].vote[i] = 0 }
  stalled[self] = false;
  unsynced[self] = false
}

// ---- Acceptor

inline Follow(b) {
  if
  :: me.promised != b -> Resign(); me.promised = b; RequestSync()
  :: else
  fi
}

// Votes of an earlier version lie beyond its change, where it chose nothing.
inline OnPrepare(b) {
  Follow(b);
  if
  :: MAY_REPLY ->
    mine.promisers = mine.promisers | (1 << self);
    mine.must_learn = (me.mark > mine.must_learn -> me.mark : mine.must_learn);
    for (i : 1 .. INSTANCES) {
      if
      :: me.vote[i] != 0 && VERSION_OF(me.vote[i]) == MY_VERSION &&
         OUTRANKS(me.vote[i], mine.highest[i]) -> mine.highest[i] = me.vote[i]
      :: else
      fi
    }
    skip
  :: else
  fi
}

inline FindNextAcceptable() {
  next = me.mark + 1;
  do
  :: me.vote[next] == me.promised -> next++
  :: else -> break
  od;
  skip
}

// Later votes stay, however stale: an older ballot may have got them chosen.
inline Vote(at) {
#ifdef WITHOUT_KEEPING_LATER_VOTES
  for (k : at .. INSTANCES) { me.vote[k] = 0 }
#endif
  me.vote[at] = me.promised;
  RequestSync()
}

// One number acknowledges all the votes, and whatever is known to be chosen counts as accepted.
inline SendAccepted(through) {
  for (i : mine.announced + 1 .. through) {
    if
    :: MAY_REPLY && mine.phase == LEADING && WAS_SENT(me.promised, i) ->
      mine.accepters[i] = mine.accepters[i] | (1 << self)
    :: else
    fi
  }
  skip
}

inline OnAccept(b) {
  Follow(b);
  FindNextAcceptable();
  if
  :: WAS_SENT(b, next) -> Vote(next); SendAccepted(next)
  :: else
  fi
}

inline OnProbe(b) {
  Follow(b);
  SendAccepted(me.mark)
}

// ---- Learner

// It requests no sync, so a crash may take the mark back after replies have left.
inline Learn(learned) {
  k = me.mark + 1;
  chosen[k] = (chosen[k] == 0 -> learned : chosen[k]);
  agreement = (chosen[k] == learned);
  assert(agreement);
  me.vote[k] = 0;
  me.mark = k
}

inline LearnOwnVote() { Learn(VOTED_VALUE(me, me.mark + 1)) }

// From now on, pages and a master's messages may carry this mark.
inline PublishMark() {
  served[MY_VERSION] = (me.mark > served[MY_VERSION] -> me.mark : served[MY_VERSION]);
  if
  :: IS_MASTER -> mine.announced = me.mark
  :: else
  fi
}

// Every replica's learned values have passed the check against `chosen`, so it stands for them.
inline OnPage() {
  Learn(chosen[me.mark + 1]);
  RequestSync();
  PublishMark()
}

inline Adopt(b) {
  next = b;
  Resign();
  me.decided = next;
  RequestSync()
}

// ---- Candidate and master

inline ForgetPromises() {
  mine.promisers = 0;
  mine.must_learn = 0;
  for (i : 1 .. INSTANCES) { mine.highest[i] = 0 }
}

inline Resign() {
  if
  :: owns[self] ->
    mine.phase = OVER;
    ForgetPromises();
    for (i : 1 .. INSTANCES) { mine.accepters[i] = 0 }
    owns[self] = false
  :: else
  fi
}

// Its own promise is a reply like any other, so it may win on the others' before that is synced.
inline Stand(b) {
  Follow(b);
  owns[self] = true;
  mine.phase = PREPARING
}

// The master sends while it writes: the others can vote whether or not this reaches its disk.
inline VoteForOwnWindow() {
  FindNextAcceptable();
  do
  :: WAS_SENT(me.promised, next) -> Vote(next); next++
  :: else -> break
  od;
  SendAccepted(next - 1)
}

inline Lead() {
  next = me.mark + 1;  // Where the term record goes: after the last recovered vote.
  for (i : me.mark + 1 .. INSTANCES) { next = (mine.highest[i] != 0 -> i + 1 : next) }
  for (i : me.mark + 1 .. INSTANCES) {
    if
    :: RECOVERY_GOES_ON && i < next ->
      mine.value[i] = (mine.highest[i] != 0 -> ballot[mine.highest[i]].value[i] : NO_OP);
      mine.change = (mine.value[i] > CHANGE -> i : mine.change)
    :: RECOVERY_GOES_ON && i == next -> mine.value[i] = me.promised
    :: else
    fi
  }
  change_is_current = (mine.change == 0 || MY_VERSION == 1);  // The code checks this too.
  assert(change_is_current);
  ForgetPromises();
  mine.phase = LEADING;
  PublishMark();
  VoteForOwnWindow()
}

inline Propose(kind) {
  FindNextAcceptable();
  if
  :: next <= INSTANCES && next <= me.mark + WINDOW ->
    mine.value[next] = kind + me.promised;
    mine.change = (kind == CHANGE -> next : mine.change);
    VoteForOwnWindow()
  :: else
  fi
}

#define FIRST_IS_CHOSEN IS_MAJORITY(mine.accepters[me.mark + 1], MY_VERSION)

// The new version is adopted in the same turn, so no mark of version 1 ever covers the change.
inline Commit(through) {
  next = through;
  do
  :: me.mark < next && FIRST_IS_CHOSEN -> mine.accepters[me.mark + 1] = 0; LearnOwnVote()
  :: else -> break
  od;
  if
  :: mine.change != 0 && me.mark >= mine.change ->
    mine.noticed = true;
    Adopt(me.promised);
    PublishMark()
  :: else -> PublishMark(); VoteForOwnWindow()
  fi
}

// ---- What a replica can do next

// A message that would only make it refuse more is as good as lost, and is not delivered.
inline StepWith(b) {
  if
  :: d_step { ballot[b].phase == 0 && HEEDS(b) && b > me.promised -> Stand(b) }
  :: d_step {
      ballot[b].phase == PREPARING && HEEDS(b) && b >= me.promised &&
      !HAS(ballot[b].promisers, self) -> OnPrepare(b)
    }
  :: d_step {
      ballot[b].phase != 0 && HEEDS(b) && PROMISE_ALLOWS(b) &&
      (WAS_SENT(b, me.mark + 1) || me.vote[me.mark + 1] == b) -> OnAccept(b)
    }
  :: d_step {
      ballot[b].phase == LEADING && HEEDS(b) && PROMISE_ALLOWS(b) &&
      me.mark > ballot[b].announced -> OnProbe(b)
    }
#ifdef WITHOUT_ACCEPTING_IN_ORDER
  :: d_step {
      HEEDS(b) && PROMISE_ALLOWS(b) && me.mark < INSTANCES && WAS_SENT(b, me.mark + 2) ->
      Follow(b); Vote(me.mark + 2); SendAccepted(me.mark + 2)
    }
#endif
#if NEW_BALLOTS > 0
  :: d_step { ballot[b].noticed && MY_VERSION == 1 && HAS(NEW_VOTERS, self) -> Adopt(b) }
#endif
  fi
}

// Of two neighbours that nothing tells apart yet, only the first moves.
#define IS_BLANK(n) (memory[n].promised + memory[n].mark + memory[n].decided + stalled[n] == 0)
#define SEATS(n) (HAS(OLD_VOTERS, n) + 2 * HAS(NEW_VOTERS, n))
#define IS_TWIN (self > 0 && IS_BLANK(self) && IS_BLANK(self - 1) && SEATS(self) == SEATS(self - 1))

active [NODES] proctype Replica() provided (!IS_TWIN) {
  do
  :: StepWith(1)
#if BALLOTS >= 2
  :: StepWith(2)
#endif
#if BALLOTS >= 3
  :: StepWith(3)
#endif
#if BALLOTS >= 4
  :: StepWith(4)
#endif
  :: d_step {
      IS_CANDIDATE && IS_MAJORITY(mine.promisers, MY_VERSION) && KNOWS_WHAT_WAS_OMITTED -> Lead()
    }
  :: d_step { IS_MASTER && MAY_GO_ON && mine.value[INSTANCES] == 0 -> Propose(0) }
  :: d_step { IS_MASTER && FIRST_IS_CHOSEN -> Commit(me.mark + 1) }
  :: d_step {
      !owns[self] && HEEDS(me.promised) && mine.announced > me.mark &&
      MARK_VOUCHES_FOR(me.vote[me.mark + 1]) -> LearnOwnVote(); PublishMark()
    }
  :: d_step { SEATED && TAKES_PAGES && PAGE_HAS(me.mark + 1) -> OnPage() }
#if NEW_BALLOTS > 0
  // A change waits until the term record, and so a value of this very ballot, is chosen.
  :: d_step {
      IS_MASTER && MY_VERSION == 1 && mine.change == 0 && chosen[me.mark] == me.promised ->
      Propose(CHANGE)
    }
  // One reply can carry the mark up to the change and over anything beyond it.
  :: d_step { IS_MASTER && mine.change != 0 && FIRST_IS_CHOSEN -> Commit(INSTANCES) }
  :: d_step {
      me.mark < SINCE && NOTICE_VOUCHES_FOR(me.vote[me.mark + 1]) -> LearnOwnVote(); PublishMark()
    }
#endif
#if CRASHES > 0
  :: d_step { crashes < CRASHES && !stalled[self] -> Stall() }
  :: d_step { stalled[self] -> Crash() }
#endif
  od
}

// ---- What must hold in every state

#define HOLDS(store, at) (store.mark >= at || VOTED_VALUE(store, at) == chosen[at])

// Each chosen value is on the disks of a majority: of the old voters until something is chosen
// after the change, and of the new ones from then on, when the old ones may be switched off.
inline CheckNothingIsLost() {
  in_charge = 1;
  for (i : 1 .. INSTANCES) {
    in_charge = (chosen[i] > CHANGE && chosen[i + 1] != 0 -> 2 : in_charge)
  }
  for (i : 1 .. INSTANCES) {
    holders = 0;
    for (k : 0 .. NODES - 1) {
      holders = holders | ((stalled[k] -> HOLDS(disk[k], i) : HOLDS(memory[k], i)) << k)
    }
    never_lost = (chosen[i] == 0 || IS_MAJORITY(holders, in_charge));
    assert(never_lost)
  }
}

// Each REACH_ switch asserts that a state is never reached, so that the verifier must find it.
#if defined(REACH_VALUE_IN_NEW_VERSION)
#define GOAL (in_charge == 2)
#elif defined(REACH_CHANGE_BY_RECOVERY)
#define GOAL (ballot[2].noticed && chosen[ballot[2].change] == CHANGE + 1)
#elif defined(REACH_STALE_VOTE_CHOSEN)  // It outlived the vote before it, which was overwritten.
#define GOAL (chosen[1] == 2 && chosen[2] == 1)
#else
#define GOAL false
#endif

active proctype Observer() {
  do
  :: d_step { CheckNothingIsLost(); unreached = !GOAL; assert(unreached) }
  od
}
