// What the functions of ptsb.h share.
#pragma once

#include <mutex>
#include <unordered_set>

#include "plugin/boundary.hpp"
#include "ptsb.h"
#include "sideband/bare_records.hpp"
#include "sideband/symbols.hpp"

struct ptsb_recording {
  explicit ptsb_recording(ptsb::Recording opened)
      : recording(std::move(opened)), symbols(recording) {}

  ptsb::Recording recording;
  ptsb::Symbols symbols;
  std::vector<std::string> damage;

  // Made when they are first asked for.
  mutable std::mutex mutex;
  mutable std::vector<std::vector<std::uint8_t>> traces;
  mutable std::shared_ptr<const ptsb::BareRecords> records;
  mutable std::unordered_set<std::string> texts;  // that the caller has been given
};

namespace ptsb::c {

// The caller frees it with ptsb_recording_free().
ptsb_recording* handle_for(Recording recording);
// Throws if there are bytes, but no pointer to them.
Bytes bytes_of(const void* data, std::size_t size);

// Sets what ptsb_last_error() gives, and returns the code.
int fail(int code, const char* message) noexcept;
int fail(const pevent::Error& error);

inline int bad_argument() { return fail(-pte_invalid, "an argument is null or out of range"); }

// Runs `body`, and turns an exception into an error code and a message.
template <class Body>
int worded(Body&& body) noexcept {
  const int status = plugin::guarded([&] {
    try {
      return body();
    } catch (const pevent::Exception& exception) {
      return fail(exception.error());
    } catch (const std::exception& exception) {
      fail(0, exception.what());
      throw;
    }
  });
  return status == -pte_nomem ? fail(status, "out of memory") : status;
}

}  // namespace ptsb::c
