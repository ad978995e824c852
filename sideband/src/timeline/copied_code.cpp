#include "timeline/copied_code.hpp"

#include <algorithm>

#include "code/jitdump.hpp"

namespace ptsb::flow {

std::shared_ptr<const model::Origin> with_copied_file(std::shared_ptr<const model::Origin> origin,
                                                      const model::AddressSpace& before) {
  using model::Backing;
  const bool is_anonymous = origin->backing == Backing::anonymous ||
                            origin->name.find("/libhugetlbfs.tmp.") != std::string::npos;
  if (!is_anonymous || !origin->executable || origin->is_callers_own) return origin;

  // A JIT compiler's heap may cover thousands of its earlier mappings.
  constexpr std::size_t most_compared = 16;
  std::size_t compared = 0;
  std::shared_ptr<model::Origin> copy;
  const auto add = [&](const model::Mapping& covered) {
    const model::Origin& file =
        covered.origin->copy_of ? *covered.origin->copy_of : *covered.origin;
    if ((file.backing == Backing::file || file.backing == Backing::deleted_file) &&
        file.executable && !code::injected_load(file.name)) {
      if (!copy) copy = std::make_shared<model::Origin>(file);
      if (model::same_code(*copy, file)) copy->end = std::max(copy->end, file.end);
    }
    return ++compared == most_compared;
  };
  std::ignore = before.any_of(add, origin->begin, origin->end);
  // munmap writes no record, so memory that reaches beyond the code has more likely just taken the
  // addresses of a library that is gone. Huge pages may be rounded outwards.
  constexpr std::uint64_t huge_page = 2 << 20;
  const auto fits = [&](model::Address edge) {
    return (copy->begin <= edge && edge <= copy->end) || raw(edge) % huge_page == 0;
  };
  if (!copy || !fits(origin->begin) || !fits(origin->end)) return origin;
  auto marked = std::make_shared<model::Origin>(*origin);
  marked->copy_of = std::move(copy);
  return marked;
}

}  // namespace ptsb::flow
