// A process of the model, and the libipt image that shows it.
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

// Every origin in a session's model is one of these.
struct Source : model::Origin {
  std::shared_ptr<const File> file;            // null if the bytes cannot be had
  std::shared_ptr<const std::string> channel;  // whose record it came from, if any
};

// Why a source has no bytes, or zero.
inline int check_bytes(const Source& source) {
  if (!source.file) return -pte_bad_file;
  return source.offset < source.file->size ? 0 : -pte_invalid;
}

inline const Source& source_of(const model::Mapping& mapping) {
  return static_cast<const Source&>(*mapping.origin);
}

// The part of a session that its contexts need. They may outlive it.
struct Commons {
  explicit Commons(pt_image_section_cache* cache) : sections(cache) {}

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

// Until somebody needs the image, a mapping changes only the model.
struct pt_sb_context : std::enable_shared_from_this<pt_sb_context> {
 public:
  pt_sb_context(std::shared_ptr<ptsb::plugin::Commons> commons,
                std::shared_ptr<ptsb::model::Process> process)
      : commons_(std::move(commons)), process_(std::move(process)) {}

  [[nodiscard]] const ptsb::model::Process& process() const { return *process_; }
  [[nodiscard]] ptsb::plugin::Commons& commons() const { return *commons_; }

  // Up to date, and kept so from now on. Sections that cannot be added go to the notifier.
  pt_image& image();
  pt_image& image_to_run();

  // Replaces what the source covers, even if the result is an error.
  int map(std::shared_ptr<const ptsb::plugin::Source> source);
  void unmap(ptsb::model::Address begin, ptsb::model::Address end);

  // The caller now knows this context, so its process's exit must not free it.
  void look_up();
  [[nodiscard]] bool looked_up() const { return looked_up_; }
  // The caller's references. The last release may destroy the context.
  void hold();
  bool release();

  ptsb::plugin::Abi abi = ptsb::plugin::Abi::unknown;

 private:
  void start_image();
  void fill_image();
  void serve_on_demand();
  int show(const ptsb::model::Mapping& mapping);
  void hide(ptsb::model::Address begin, ptsb::model::Address end);
  int read_missed(std::uint8_t* buffer, std::size_t size, ptsb::model::Address address);

  std::shared_ptr<ptsb::plugin::Commons> commons_;
  std::shared_ptr<ptsb::model::Process> process_;
  ptsb::plugin::Sections::Leases leases_;
  ptsb::plugin::Image image_;
  ptsb::model::AddressSpace shown_;  // what the image has of the process
  std::size_t sections_added_ = 0;
  bool filled_ = false, on_demand_ = false, looked_up_ = false;
  std::size_t holds_ = 0;
  std::shared_ptr<pt_sb_context> held_;
};

namespace ptsb::plugin {
using Context = pt_sb_context;
}
