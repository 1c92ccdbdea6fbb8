// Row arithmetic for stages and exchanges. Nothing here touches the GPU.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <vector>

namespace cuco {

constexpr int kMaxRanks = 64;

struct Rows {
  int first = 0;
  int count = 0;
};

struct Buffer {
  char* data = nullptr;
  size_t rows = 0;
  size_t row_bytes = 0;

  template <typename T = char>
  T* row(int index) const {
    return reinterpret_cast<T*>(data + index * row_bytes);
  }
  size_t bytes() const { return rows * row_bytes; }
};

// What one rank sends to another: `count` rows, from row `source` of the sender's buffer to row
// `target` of the receiver's.
struct Route {
  int source = 0;
  int target = 0;
  int count = 0;

  // One of `chunks` + |taper| consecutive parts. The route is cut evenly into `chunks`; then the
  // first part is halved `taper` times, or the last if that is negative. Halves keep a GEMM's waves
  // full. Parts are whole tiles, but for the last; some may be empty.
  Route chunk(int index, int chunks, int tile_rows, int taper = 0) const {
    const int halvings = std::abs(taper);
    const long tiles = (count + tile_rows - 1) / tile_rows, units = long{chunks} << halvings;
    const auto rising = [&](int parts) {
      return parts <= halvings ? (1L << parts) / 2 : long{parts - halvings} << halvings;
    };
    const auto edge = [&](int parts) {
      const long share = taper < 0 ? units - rising(chunks + halvings - parts) : rising(parts);
      return (tiles * share + units - 1) / units * tile_rows;
    };
    return between(edge(index), edge(index + 1));
  }

  // One of as many consecutive parts of `rows` rows as it takes.
  Route piece(int index, int rows) const {
    return between(long{index} * rows, (index + 1L) * rows);
  }
  int pieces(int rows) const { return (count + rows - 1) / rows; }

  Route between(long first, long end) const {
    const int skipped = std::min<long>(first, count);
    return {source + skipped, target + skipped, int(std::min<long>(end, count)) - skipped};
  }
};

// One rank's share of an exchange, by peer. Both ends of a route derive the same one.
struct Plan {
  int rank = 0;
  int ranks = 0;
  Route out[kMaxRanks] = {};
  Route in[kMaxRanks] = {};

  // `route(state, from, to)` is the workload's description of the exchange.
  template <typename State, typename RouteOf>
  static Plan of(const State& state, int rank, int ranks, RouteOf route) {
    Plan plan{rank, ranks};
    for (int peer = 0; peer < ranks; ++peer) {
      plan.out[peer] = route(state, rank, peer);
      plan.in[peer] = route(state, peer, rank);
    }
    return plan;
  }

  Plan chunk(int index, int chunks, int tile_rows, int taper = 0) const {
    return map([&](int, Route route) { return route.chunk(index, chunks, tile_rows, taper); });
  }

  Plan piece(int index, int rows) const {
    return map([&](int, Route route) { return route.piece(index, rows); });
  }

  // Of its longest route, so another rank's may be different.
  int pieces(int rows) const {
    int most = 0;
    for (int peer = 0; peer < ranks; ++peer) {
      most = std::max({most, out[peer].pieces(rows), in[peer].pieces(rows)});
    }
    return most;
  }

  // The routes to and from the peers that `keep(peer)` chooses.
  template <typename Keep>
  Plan with(Keep keep) const {
    return map([&](int peer, Route route) { return keep(peer) ? route : Route{}; });
  }

  Plan local() const {
    return with([&](int peer) { return peer == rank; });
  }

  Plan remote() const {
    return with([&](int peer) { return peer != rank; });
  }

  bool sends() const { return !remote().sources().empty(); }
  bool receives() const { return !remote().targets().empty(); }

  // Every row goes back to where it came from.
  Plan reversed() const {
    Plan plan =
        map([](int, Route route) { return Route{route.target, route.source, route.count}; });
    std::swap(plan.out, plan.in);
    return plan;
  }

  // Hop 0 of a ring sends a rank's own block to the next rank; hop k sends on what hop k - 1
  // brought. A block has the same rows on every rank.
  Plan hop(int index) const {
    const auto block = [&](int steps_back) {
      const Route route = in[(rank + ranks - steps_back) % ranks];
      return Route{route.target, route.target, route.count};
    };
    Plan plan{rank, ranks};
    plan.out[(rank + 1) % ranks] = block(index);
    plan.in[(rank + ranks - 1) % ranks] = block(index + 1);
    return plan;
  }

  // The rows that leave and arrive, as few ranges as possible, so that stages run on large ones.
  std::vector<Rows> sources() const { return merged(out, &Route::source); }
  std::vector<Rows> targets() const { return merged(in, &Route::target); }

  // In a reduce-scatter each sender has a slot of its own. A reduction is called on the first.
  std::vector<Rows> first_slot() const {
    if (in[0].count == 0) return {};
    return {{in[0].target, in[0].count}};
  }

 private:
  template <typename Change>
  Plan map(Change change) const {
    Plan plan{rank, ranks};
    for (int peer = 0; peer < ranks; ++peer) {
      plan.out[peer] = change(peer, out[peer]);
      plan.in[peer] = change(peer, in[peer]);
    }
    return plan;
  }

  std::vector<Rows> merged(const Route* routes, int Route::* first) const {
    std::vector<Rows> ranges;
    for (int peer = 0; peer < ranks; ++peer) {
      if (routes[peer].count > 0) ranges.push_back({routes[peer].*first, routes[peer].count});
    }
    std::sort(ranges.begin(), ranges.end(), [](Rows a, Rows b) { return a.first < b.first; });
    std::vector<Rows> result;
    for (const Rows rows : ranges) {
      if (result.empty() || rows.first > result.back().first + result.back().count) {
        result.push_back(rows);
      } else {
        Rows& last = result.back();
        last.count = std::max(last.count, rows.first + rows.count - last.first);
      }
    }
    return result;
  }
};

}  // namespace cuco
