#include "c/c_search.hpp"

#include <fmt/core.h>

#include "c/handles.hpp"
#include "sideband/code_provider.hpp"

namespace ptsb::c {
namespace {

ptsb_mapped_range c_range(const MappedRange& range) {
  return {sizeof(ptsb_mapped_range), raw(range.begin), raw(range.end),      range.offset,
          range.name.c_str(),        raw(range.time),  range.record_offset, raw(range.pid)};
}

class CallbackProvider final : public CodeProvider {
 public:
  explicit CallbackProvider(const ptsb_code_provider* given)
      : callbacks_(plugin::read_gated(given)) {
    if (callbacks_.read == nullptr) {
      throw pevent::Exception({.cause = "a code provider is null, or has no size or no `read`"});
    }
  }

  bool provides(const MappedRange& mapping) override {
    const ptsb_mapped_range range = c_range(mapping);
    return callbacks_.provides == nullptr || callbacks_.provides(&range, callbacks_.priv) != 0;
  }

  std::optional<ProvidedCode> read(const MappedRange& mapping, Address address) override {
    const ptsb_mapped_range range = c_range(mapping);
    ptsb_code code{.size = sizeof code};
    const int status = callbacks_.read(&range, raw(address), &code, callbacks_.priv);
    if (status == -pte_nomap) return {};
    if (status < 0) {
      throw pevent::Exception({.code = pevent::ErrorCode::io,
                               .file = mapping.name,
                               .cause = fmt::format("its code provider failed at address {:#x}: {}",
                                                    raw(address), pt_errstr(pt_errcode(status)))});
    }
    return ProvidedCode{Address{code.begin}, bytes_of(code.bytes, code.byte_count)};
  }

 private:
  ptsb_code_provider callbacks_;
};

}  // namespace

CodeSearch search_of(const ptsb_search* search) {
  using plugin::or_empty;
  const ptsb_search given = plugin::read_gated(search);
  CodeSearch ours{.sysroot = or_empty(given.sysroot),
                  .build_id_dir = or_empty(given.build_id_dir),
                  .kcore = or_empty(given.kcore),
                  .vmlinux = or_empty(given.vmlinux),
                  .core = or_empty(given.core),
                  .ignore_build_ids = (given.flags & ptsb_ignore_build_ids) != 0};
  for (std::size_t i = 0; i < given.provider_count; ++i) {
    ours.providers.push_back(std::make_shared<CallbackProvider>(
        given.providers != nullptr ? given.providers[i] : nullptr));
  }
  for (std::size_t i = 0; given.more_sysroots != nullptr && i < given.more_sysroot_count; ++i) {
    ours.more_sysroots.emplace_back(or_empty(given.more_sysroots[i]));
  }
  return ours;
}

}  // namespace ptsb::c
