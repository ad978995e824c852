// Answers the packets of one connection from gdb.
#pragma once

#include "report/gdb/debuggee.hpp"

namespace ptsb::report::gdb {

class Stub {
 public:
  // `paths` has one for each of the image's objects.
  Stub(Debuggee& debuggee, std::vector<std::string> paths)
      : debuggee_(debuggee), paths_(std::move(paths)), current_(&debuggee.tasks().front()) {}

  // As Connection::Answer. Throws if a file has changed.
  std::optional<std::string> answer(std::string_view packet);
  [[nodiscard]] std::optional<std::string> program_path() const;
  [[nodiscard]] bool is_over() const { return is_over_; }

 private:
  using Task = Debuggee::Task;

  [[nodiscard]] std::string thread_id(const Task& task) const;
  [[nodiscard]] Task* task_named(std::string_view id) const;
  std::string select(std::string_view packet);
  std::string resume(std::string_view packet);
  [[nodiscard]] std::string memory(std::string_view range) const;
  std::string query(std::string_view packet);
  std::string monitor(std::string_view command);
  std::string script_query(std::string_view request);
  std::string transfer(std::string_view request);
  std::optional<std::string> document(std::string_view object, std::string_view annex);
  [[nodiscard]] std::string auxiliary_vector() const;
  [[nodiscard]] std::string libraries() const;
  std::optional<std::string> branch_trace(std::string_view annex);

  Debuggee& debuggee_;
  std::vector<std::string> paths_;
  Task* current_;
  Task* resumed_ = nullptr;  // null for any
  std::string transferred_name_, transferred_;
  std::vector<const Task*> delivered_;  // whose trace is no longer new
  bool is_over_ = false;
};

}  // namespace ptsb::report::gdb
