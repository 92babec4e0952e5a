// Objects that kernels share through handles. They belong to one library, and cannot be saved.
#pragma once

#include <typeindex>

#include "oprack/tf/op_kernel.h"

namespace tensorflow {

namespace core {

class RefCounted {
 public:
  RefCounted() = default;
  void Ref() const { ++count_; }
  bool Unref() const { return --count_ == 0 && (delete this, true); }
  bool RefCountIsOne() const { return count_ == 1; }

 protected:
  virtual ~RefCounted() = default;

 private:
  mutable std::atomic<int64> count_{1};
};

struct RefCountDeleter {
  void operator()(const RefCounted* object) const { object->Unref(); }
};
template <typename T>
using RefCountPtr = std::unique_ptr<T, RefCountDeleter>;
using ScopedUnref = RefCountPtr<const RefCounted>;

}  // namespace core

class ResourceBase : public core::RefCounted {
 public:
  virtual string DebugString() const = 0;
  virtual int64 MemoryUsed() const { return 0; }
};

// Objects by container, name and type. It takes over the reference that it is given, and a look-up gives a new one.
class ResourceMgr {
 public:
  const string& default_container() const { return default_container_; }

  template <typename T>
  Status Create(const string& container, const string& name, T* resource) {
    core::RefCountPtr<ResourceBase> owned(resource);
    std::lock_guard<std::recursive_mutex> guard(lock_);
    if (objects_.try_emplace({container, name, typeid(T)}, std::move(owned)).second) return OkStatus();
    return errors::AlreadyExists("the resource ", container, "/", name, " exists already");
  }

  template <typename T, bool = false>
  Status Lookup(const string& container, const string& name, T** resource) {
    std::lock_guard<std::recursive_mutex> guard(lock_);
    auto found = objects_.find({container, name, typeid(T)});
    if (found == objects_.end()) return errors::NotFound("there is no resource ", container, "/", name);
    return Share(found->second.get(), resource);
  }

  template <typename T, bool = false, typename Creator>
  Status LookupOrCreate(const string& container, const string& name, T** resource, Creator creator) {
    std::lock_guard<std::recursive_mutex> guard(lock_);
    if (!objects_.count({container, name, typeid(T)})) {
      TF_RETURN_IF_ERROR(creator(resource));
      TF_RETURN_IF_ERROR(Create(container, name, CHECK_NOTNULL(*resource)));
    }
    return Lookup(container, name, resource);
  }

  template <typename T>
  Status Delete(const string& container, const string& name) { return Delete({container, name, typeid(T)}); }
  Status Delete(const ResourceHandle& handle) {
    std::lock_guard<std::recursive_mutex> guard(lock_);
    if (objects_.erase({handle.container(), handle.name(), handle.type()})) return OkStatus();
    return errors::NotFound("there is no resource ", handle.DebugString());
  }

  template <typename T>
  static Status Share(ResourceBase* object, T** resource) {
    if (!(*resource = dynamic_cast<T*>(object))) {
      return errors::InvalidArgument("the handle is that of another kind of resource: ", object->DebugString());
    }
    return object->Ref(), OkStatus();
  }

  OPRACK_TF_LOCAL static ResourceMgr* OfLibrary() {
    static auto* manager = new ResourceMgr;
    return manager;
  }

  string UniqueName() { return absl::StrCat("_anonymous_", serial_++); }

 private:
  std::recursive_mutex lock_;
  std::map<std::tuple<string, string, std::type_index>, core::RefCountPtr<ResourceBase>> objects_;
  std::atomic<int64> serial_{0};
  string default_container_ = "localhost";
};

template <typename T>
ResourceHandle MakeResourceHandle(oprack::tf::KernelScope* context, const string& container, const string& name) {
  ResourceMgr* manager = context->resource_manager();
  return {container.empty() ? manager->default_container() : container,
          name == ResourceHandle::ANONYMOUS_NAME ? manager->UniqueName() : name, typeid(T)};
}

template <typename T>
Status ValidateResourceType(const ResourceHandle& handle) {
  if (handle.type() == typeid(T)) return OkStatus();
  return errors::InvalidArgument("the handle ", handle.DebugString(), " is that of another kind of resource");
}

inline const ResourceHandle& HandleFromInput(OpKernelContext* context, int index) {
  return *context->input(index).scalar<ResourceHandle>().data();
}

template <typename T>
Status CreateResource(OpKernelContext* context, const ResourceHandle& handle, T* resource) {
  TF_RETURN_IF_ERROR(ValidateResourceType<T>(handle));
  return context->resource_manager()->Create(handle.container(), handle.name(), resource);
}

template <typename T, bool = false>
Status LookupResource(OpKernelContext* context, const ResourceHandle& handle, T** resource) {
  if (handle.IsRefCounting()) return ResourceMgr::Share(handle.resource().get(), resource);
  TF_RETURN_IF_ERROR(ValidateResourceType<T>(handle));
  return context->resource_manager()->Lookup(handle.container(), handle.name(), resource);
}

template <typename T>
Status LookupResource(OpKernelContext* context, const ResourceHandle& handle, core::RefCountPtr<T>* resource) {
  T* found = nullptr;
  Status status = LookupResource(context, handle, &found);
  return resource->reset(found), status;
}

template <typename T, typename Creator>
Status LookupOrCreateResource(OpKernelContext* context, const ResourceHandle& handle, T** resource, Creator creator) {
  if (handle.IsRefCounting()) return LookupResource(context, handle, resource);
  TF_RETURN_IF_ERROR(ValidateResourceType<T>(handle));
  return context->resource_manager()->LookupOrCreate(handle.container(), handle.name(), resource, creator);
}

template <typename T, typename Creator>
Status LookupOrCreateResource(OpKernelContext* context, const ResourceHandle& handle, core::RefCountPtr<T>* resource,
                              Creator creator) {
  T* found = nullptr;
  TF_RETURN_IF_ERROR(LookupOrCreateResource(context, handle, &found, creator));
  return resource->reset(found), OkStatus();
}

// An object that its handles own goes with the last of them.
template <typename T = ResourceBase>
Status DeleteResource(OpKernelContext* context, const ResourceHandle& handle) {
  return handle.IsRefCounting() ? OkStatus() : context->resource_manager()->Delete(handle);
}

// A kernel whose output is the handle that its attrs `container` and `shared_name` name. The empty name is one like any
// other, so a graph finds its resource again on the next call.
template <typename T>
class ResourceHandleOp : public OpKernel {
 public:
  explicit ResourceHandleOp(OpKernelConstruction* context) : OpKernel(context) {
    OP_REQUIRES_OK(context, context->GetAttr("container", &container_));
    OP_REQUIRES_OK(context, context->GetAttr("shared_name", &name_));
  }
  void Compute(OpKernelContext* context) override {
    context->set_output(0, Tensor(MakeResourceHandle<T>(context, container_, name_)));
  }

 private:
  string container_, name_;
};

}  // namespace tensorflow

inline tensorflow::ResourceMgr* oprack::tf::KernelScope::resource_manager() const { return ResourceMgr::OfLibrary(); }

#define REGISTER_RESOURCE_HANDLE_OP(Type) \
  REGISTER_OP(#Type "HandleOp")           \
      .Attr("container: string = ''")     \
      .Attr("shared_name: string = ''")   \
      .Output("resource: resource")       \
      .SetShapeFn(::tensorflow::shape_inference::ScalarShape)
#define REGISTER_RESOURCE_HANDLE_KERNEL(Type) \
  REGISTER_KERNEL_BUILDER(Name(#Type "HandleOp").Device(::tensorflow::DEVICE_CPU), ::tensorflow::ResourceHandleOp<Type>)
