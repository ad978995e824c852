// Copies the library's results into the classes of ptsb/_values.py.
#pragma once

#include <pybind11/pybind11.h>

#include <memory>
#include <optional>
#include <sideband/edge_counts.hpp>
#include <sideband/profile.hpp>
#include <sideband/trace_end.hpp>

namespace ptsb::python {

namespace py = pybind11;

struct Opened {
  Recording recording;
  Symbols symbols{recording};
};

// Names the code of one file, or code that is in none. It keeps the recording open.
struct Code {
  std::shared_ptr<const Opened> opened;
  const CodeFile* file = nullptr;
};

class Values {
 public:
  explicit Values(std::shared_ptr<const Opened> opened = {}) : opened_(std::move(opened)) {}

  // Bytes that are not UTF-8 become \xNN, so that the text can be printed.
  [[nodiscard]] py::object of(std::string_view text) const;
  [[nodiscard]] py::object of(const pevent::Error& error) const;
  [[nodiscard]] py::object of(const Thread& thread) const;
  [[nodiscard]] py::object of(const MappedRange& range) const;
  [[nodiscard]] py::object of(const CodeFile* file) const;
  [[nodiscard]] py::object of(const CodePoint& point) const;
  [[nodiscard]] py::object of(const Function* function) const;
  [[nodiscard]] py::object of(const Symbol& symbol) const;
  [[nodiscard]] py::object of(const SourceLine& line) const;
  [[nodiscard]] py::object of(const Block* block) const;
  [[nodiscard]] py::object of(const Event& event) const;
  [[nodiscard]] py::object of(const Gap& gap) const;
  [[nodiscard]] py::object of(const Completeness& completeness) const;
  [[nodiscard]] py::object of(const Frame& frame) const;
  [[nodiscard]] py::object of(const Step& step) const;
  [[nodiscard]] py::object of(const HandledFault& fault) const;
  [[nodiscard]] py::object of(const ThreadEnd& end, const py::object& completeness) const;
  [[nodiscard]] py::object of(const Cost& cost) const;
  [[nodiscard]] py::object of(const ProfileRow& row) const;
  [[nodiscard]] py::object of(const ProfiledCall& call) const;
  [[nodiscard]] py::object of(const FunctionProfile& function) const;
  [[nodiscard]] py::object of(const Profile& profile, const py::object& completeness) const;
  [[nodiscard]] py::object of(const EdgeCount& edge) const;

  template <class Value>
  [[nodiscard]] py::object of(const std::optional<Value>& value) const {
    if (!value) return py::none();
    if constexpr (std::is_enum_v<Value> || std::is_integral_v<Value>) {
      return py::int_(static_cast<std::uint64_t>(*value));
    } else {
      return of(*value);
    }
  }
  template <class Range>
  [[nodiscard]] py::list all(const Range& values) const {
    py::list list;
    for (const auto& value : values) list.append(of(value));
    return list;
  }

 private:
  // One argument of a constructor. A list of these compiles much faster than a variadic call.
  struct Field : py::object {
    Field(py::object value) : py::object(std::move(value)) {}
    Field(py::list value) : py::object(std::move(value)) {}
    Field(bool value) : py::object(py::bool_(value)) {}
    Field(std::uint64_t value) : py::object(py::int_(value)) {}
    Field(std::uint32_t value) : Field(std::uint64_t{value}) {}
    Field(std::int64_t value) : py::object(py::int_(value)) {}
    Field(std::int32_t value) : Field(std::int64_t{value}) {}
    Field(Address value) : Field(raw(value)) {}
    Field(Time value) : Field(raw(value)) {}
    Field(Pid value) : Field(static_cast<std::int32_t>(raw(value))) {}
    Field(Tid value) : Field(static_cast<std::int32_t>(raw(value))) {}
    Field(Cpu value) : Field(static_cast<std::int32_t>(raw(value))) {}
  };

  [[nodiscard]] py::object make(const char* type, std::initializer_list<Field> fields) const;
  [[nodiscard]] py::object of(Doubt doubt) const;
  [[nodiscard]] py::object of(Ending ending) const;
  [[nodiscard]] py::object of(Frame::Kind kind) const;

  std::shared_ptr<const Opened> opened_;
  py::module_ classes_ = py::module_::import("ptsb._values");
};

}  // namespace ptsb::python
