// Caches the result of a costly lookup in a map.
#pragma once

namespace ptsb::code {

// The value for `key`, made at the first call. If `make` throws, nothing half made is kept.
template <class Map, class Make>
const typename Map::mapped_type& once(Map& known, const typename Map::key_type& key, Make&& make) {
  const auto found = known.find(key);
  return (found != known.end() ? found : known.emplace(key, make()).first)->second;
}

}  // namespace ptsb::code
