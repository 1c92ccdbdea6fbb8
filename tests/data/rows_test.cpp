// Properties of cuco_rows.h that the lowered schedules rely on.
#include <cassert>
#include <cstdio>

#include "cuco_rows.h"

using cuco::Plan;
using cuco::Route;

bool same(Route a, Route b) {
  return a.count == b.count && (a.count == 0 || (a.source == b.source && a.target == b.target));
}

void chunks_tile_the_route() {
  for (int count : {0, 1, 127, 128, 129, 1000, 3072}) {
    for (int chunks : {1, 2, 3, 16, 64}) {
      int done = 0;
      for (int index = 0; index < chunks; ++index) {
        const Route part = Route{5, 9, count}.chunk(index, chunks, 128);
        assert(part.count >= 0 && part.source == 5 + done && part.target == 9 + done);
        done += part.count;
        assert(done % 128 == 0 || done == count);
      }
      assert(done == count);
    }
  }
}

Route uneven(int, int from, int to) { return {100 * to, 100 * from, (7 * from + 3 * to) % 5 * 20}; }
Route block(int, int from, int) { return {10 * from, 10 * from, 10}; }

template <typename Derive>
void both_ends_agree(int ranks, Route (*route)(int, int, int), Derive derive) {
  for (int from = 0; from < ranks; ++from) {
    for (int to = 0; to < ranks; ++to) {
      assert(same(derive(Plan::of(0, from, ranks, route)).out[to],
                  derive(Plan::of(0, to, ranks, route)).in[from]));
    }
  }
}

void a_ring_brings_every_other_block_once(int ranks) {
  const Plan plan = Plan::of(0, 1, ranks, block);
  std::vector<int> seen(ranks);
  for (int hop = 0; hop + 1 < ranks; ++hop) {
    both_ends_agree(ranks, block, [&](Plan each) { return each.chunk(1, 3, 1).hop(hop); });
    const int sent = plan.hop(hop).sources().at(0).first / 10;
    assert(sent == 1 || seen[sent]);
    ++seen[plan.hop(hop).targets().at(0).first / 10];
  }
  for (int owner = 0; owner < ranks; ++owner) assert(seen[owner] == (owner != 1));
}

void ranges_merge() {
  const Plan plan = Plan::of(0, 1, 4, block);
  assert(plan.sources().size() == 1 && plan.sources()[0].count == 10);
  assert(plan.targets().size() == 1 && plan.targets()[0].count == 40);
  assert(plan.remote().targets().size() == 2 && plan.remote().targets()[1].first == 20);
  assert(plan.reversed().sources()[0].count == 40);
}

int main() {
  chunks_tile_the_route();
  ranges_merge();
  for (int ranks : {2, 3, 5}) {
    both_ends_agree(ranks, uneven,
                    [](Plan each) { return each.remote().chunk(1, 3, 8).reversed(); });
    a_ring_brings_every_other_block_once(ranks);
  }
  puts("ok");
}
