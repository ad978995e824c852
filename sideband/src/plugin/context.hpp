// A context is a process as libipt sees it: the process's mappings, and a pt_image made of them.
#pragma once

#include <memory>
#include <string>

#include "libipt-sb.h"
#include "model/processes.hpp"
#include "plugin/code_files.hpp"
#include "plugin/sections.hpp"

namespace ptsb::plugin {

using model::Address;
using model::Pid;
using model::Task;
using model::Tid;
using pevent::raw;

// A mapping record with the file that holds its bytes. Every Origin in a session is one of these.
struct FileOrigin : model::Origin {
  std::shared_ptr<const File> file;            // null if no file was found
  std::shared_ptr<const std::string> channel;  // the name of the record's channel, if any
};

// Zero if the file has bytes for the mapping, and else the error to report.
inline int check_bytes(const FileOrigin& origin) {
  if (!origin.file) return -pte_bad_file;
  return origin.offset < origin.file->size ? 0 : -pte_invalid;
}

inline const FileOrigin& origin_of(const model::Mapping& mapping) {
  return static_cast<const FileOrigin&>(*mapping.origin);
}

// What contexts need of their session. It is shared, as a caller may keep a context after freeing
// the session.
struct SharedState {
  explicit SharedState(pt_image_section_cache* cache) : sections(cache) {}

  int report(int code, const char* filename, std::uint64_t offset) const {
    return notifier != nullptr ? notifier(code, filename, offset, notifier_data) : 0;
  }

  Sections sections;
  CodeFiles files;
  Image kernel = make_image("kernel");
  pt_sb_error_notifier_t* notifier = nullptr;
  void* notifier_data = nullptr;
};

}  // namespace ptsb::plugin

// The image is filled only when it is first asked for, as most processes never run in the trace.
struct pt_sb_context : std::enable_shared_from_this<pt_sb_context> {
 public:
  pt_sb_context(std::shared_ptr<ptsb::plugin::SharedState> shared,
                std::shared_ptr<ptsb::model::Process> process)
      : shared_(std::move(shared)), process_(std::move(process)) {}

  [[nodiscard]] const ptsb::model::Process& process() const { return *process_; }
  [[nodiscard]] ptsb::plugin::SharedState& shared() const { return *shared_; }

  // Fills the image, and keeps it current from now on. Sections that cannot be added are reported
  // to the error notifier.
  pt_image& image();
  // The same for a switch to this context, whose code should then stay mapped.
  pt_image& image_to_run();

  // Replaces the mappings that it covers, even if the result is an error.
  int map(std::shared_ptr<const ptsb::plugin::FileOrigin> origin);
  void unmap(ptsb::model::Address begin, ptsb::model::Address end);

  // Notes that the caller has a pointer to this context, so it must not be freed when its process
  // exits.
  void look_up();
  [[nodiscard]] bool looked_up() const { return looked_up_; }
  // For pt_sb_ctx_get() and pt_sb_ctx_put(). The last release may destroy the context.
  void hold();
  bool release();

  ptsb::plugin::Abi abi = ptsb::plugin::Abi::unknown;

 private:
  void start_image();
  void fill_image();
  void serve_on_demand();
  int add_to_image(const ptsb::model::Mapping& mapping);
  void remove_from_image(ptsb::model::Address begin, ptsb::model::Address end);
  int add_on_demand_and_read(std::uint8_t* buffer, std::size_t size, ptsb::model::Address address);

  std::shared_ptr<ptsb::plugin::SharedState> shared_;
  std::shared_ptr<ptsb::model::Process> process_;
  ptsb::plugin::Sections::UsedCaches used_caches_;
  ptsb::plugin::Image image_;
  ptsb::model::AddressSpace in_image_;  // the mappings that the image has sections for
  std::size_t sections_added_ = 0;
  bool filled_ = false, on_demand_ = false, looked_up_ = false;
  std::size_t holds_ = 0;
  std::shared_ptr<pt_sb_context> held_;  // itself, while the caller holds it
};

namespace ptsb::plugin {
using Context = pt_sb_context;
}
