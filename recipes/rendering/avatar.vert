#version 330
uniform mat4 neck, head, view, projection, shadow;
uniform vec3 morph;
in vec3 position, normal, blink, smile, jaw;
in vec2 uv;
in vec2 skin;  // The weights of the neck and of the head.
out vec3 point, surface_normal, shadow_point;
out vec2 texel;

void main() {
    mat4 to_camera = view * (mat4(1 - skin.x - skin.y) + skin.x * neck + skin.y * head);
    point = (to_camera * vec4(position + mat3(blink, smile, jaw) * morph, 1)).xyz;
    surface_normal = mat3(to_camera) * normal;
    texel = uv;
    // The offset along the normal and the depth bias keep a surface from shadowing itself.
    vec4 raised = vec4(point + 0.006 * surface_normal, 1);
    shadow_point = 0.5 * (shadow * raised).xyz + vec3(0.5, 0.5, 0.498);
    gl_Position = projection * vec4(point, 1);
}
