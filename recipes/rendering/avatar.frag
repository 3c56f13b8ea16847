#version 330
uniform sampler2D atlas;  // Grey level, hair mask, clothes mask and hair detail.
uniform sampler2DShadow shadow_map;
uniform vec3 light, up;
uniform vec2 hair, clothes;  // Each is a grey level and a contrast.
uniform float dye, ambient, gloss;
in vec3 point, surface_normal, shadow_point;
in vec2 texel;
out vec4 colour;  // Red is the grey level and green the coverage.

void main() {
    vec4 material = texture(atlas, texel);
    float dyed_hair = hair.x * (1 + hair.y * (material.a - 0.5));
    float albedo = mix(material.r, dyed_hair, material.g * dye);
    albedo = mix(albedo, clothes.x + clothes.y * material.r, material.b);

    vec3 to_eye = -normalize(point), normal = normalize(surface_normal);
    // Hair is made of single sheets, which are also seen from behind.
    if (dot(normal, to_eye) < -0.3) normal = -normal;
    float direct = max(dot(normal, light), 0) * texture(shadow_map, shadow_point) * (1 - ambient);
    float diffuse = ambient * (0.55 + 0.4 * dot(normal, up + to_eye)) + 1.6 * direct;
    float highlight = pow(max(dot(normal, normalize(light + to_eye)), 0), 24);
    float specular = gloss * (1 - material.b) * (0.3 + material.a) * highlight * direct;
    float radiance = pow(max(albedo, 0.02), 2.2) * diffuse + specular;
    colour = vec4(pow(max(radiance, 0), 1 / 2.2), 1, 0, 1);
}
